/* A data-parallel step. After the sums have arrived, every rank has the same gradients, so
 * overflow, clipping and the loss scale come out the same with no further word. */
#include "dist/exchange.h"

#include <reel/ops.h>

/* The census is summed over the ranks: these, then whether each part has a gradient, then whether
 * each bucket has changed since it was sent. */
enum { RANKS_WITH_GRADIENTS, RANKS_THAT_COUNTED, SAMPLES, LOSS_SCALES, TOTALS };

int rl_census_size(const rl_buckets *buckets) {
    return TOTALS + buckets->optim->trained.count + buckets->list.count;
}

static double *has_gradient(const rl_exchange *self) { return self->census + TOTALS; }
static double *has_changed(const rl_exchange *self) {
    return has_gradient(self) + self->buckets.optim->trained.count;
}

static void take_census(rl_exchange *self) {
    const rl_buckets *buckets = &self->buckets;
    double *total = self->census;
    for (int i = 0; i < TOTALS; i++) total[i] = 0;
    for (int i = 0; i < buckets->optim->trained.count; i++) {
        const rl_trained *trained = rl_trained_in(buckets, &buckets->parts[i]);
        const rl_leaf *leaf = rl_trained_leaf(trained);
        has_gradient(self)[i] = rl_is_due(trained);
        if (!rl_is_due(trained)) continue;
        total[RANKS_WITH_GRADIENTS] = 1;
        total[RANKS_THAT_COUNTED] = leaf->tally->counted;
        total[SAMPLES] = leaf->tally->total;
        total[LOSS_SCALES] = RL_MAX(total[LOSS_SCALES], leaf->loss_scale);
    }
    for (int i = 0; i < buckets->list.count; i++)
        has_changed(self)[i] =
            i >= self->sender.sent || rl_changed_since_packed(buckets, &buckets->list.items[i]);
    rl_run(&rl_world_now()->meetings,
           (rl_collective){RL_ALL_REDUCE, total, rl_census_size(buckets), REEL_F64, RL_REDUCE_SUM},
           "the count of gradients");
}

static bool is_in_use(const rl_exchange *self, const rl_bucket *bucket) {
    for (int i = bucket->first; i < bucket->end; i++)
        if (has_gradient(self)[i] > 0) return true;
    return false;
}

/* For parameters that have been unfrozen. All ranks get the memory, or none keeps it. */
static bool wake_buckets(rl_exchange *self) {
    for (int i = 0; i < self->buckets.list.count; i++) {
        rl_bucket *bucket = &self->buckets.list.items[i];
        if (bucket->memory.storage || !is_in_use(self, bucket)) continue;
        rl_wake_bucket(&self->buckets, bucket);
        has_changed(self)[i] = 1;
        if (rl_meet(RL_IN_PASSING, "adding a bucket", self->name)) continue;
        rl_array_drop(&bucket->memory);
        return false;
    }
    return true;
}

/* Afterwards the buckets hold the sums of all ranks' gradients. */
static bool complete_sums(rl_exchange *self, rl_meeting_kind kind, const char *call) {
    if (!rl_meet(kind, call, self->name)) return false;
    take_census(self);
    if (rl_world_now()->broken || !wake_buckets(self)) return false;
    for (int i = 0; i < self->buckets.list.count; i++) {
        if (has_changed(self)[i] == 0) continue;
        if (i < self->sender.sent)
            rl_await(self->channel, "the gradients' buckets"); /* it is about to be overwritten */
        rl_send_bucket(self, i);
    }
    self->sender.sent = self->buckets.list.count;
    rl_await(self->channel, "the gradients' buckets");
    return reel_ok();
}

static double divisor(const rl_exchange *self) {
    return RL_MAX(
        self->census[self->census[RANKS_THAT_COUNTED] > 0 ? SAMPLES : RANKS_WITH_GRADIENTS], 1);
}

static void combine_gradients(rl_optim_peers *peers) {
    rl_exchange *self = RL_EXCHANGE_OF(peers, peers);
    if (!rl_check_joined(self)) return;
    rl_world_now()->step = self->buckets.optim->steps + 1;
    bool complete = complete_sums(self, RL_RENDEZVOUS, "optim_step");
    for (int i = 0; complete && i < self->buckets.optim->trained.count; i++) {
        const rl_part *part = &self->buckets.parts[i];
        const rl_trained *trained = rl_trained_in(&self->buckets, part);
        if (has_gradient(self)[i] > 0 &&
            RL_REQUIRE(rl_trained_leaf(trained)->requires_grad, REEL_ERROR_RANKS,
                       "'%s' is frozen on this rank, but not on all", trained->name))
            rl_unpack_gradient(&self->buckets, part, divisor(self),
                               self->census[LOSS_SCALES] / self->census[RANKS_WITH_GRADIENTS]);
    }
}

/* Unsharded, each rank has the whole sums, but another processor might round them differently. */
static reel_tensor combine_squares(rl_optim_peers *peers, reel_tensor squares) {
    const rl_exchange *self = RL_EXCHANGE_OF(peers, peers);
    if (!rl_check_joined(self)) return rl_invalid;
    if (!self->buckets.optim->is_sharded && reel_world_rank() > 0)
        squares = reel_full_like(squares, 0);
    return reel_materialize(rl_sum_tensor("the gradients' norm", squares));
}

static reel_tensor gradient_norm(rl_optim_peers *peers) {
    rl_exchange *self = RL_EXCHANGE_OF(peers, peers);
    if (!rl_check_joined(self)) return rl_invalid;
    bool complete = complete_sums(self, RL_IN_PASSING, "optim_grad_norm");
    reel_tensor squares = reel_zeros(REEL_NO_DIMS, REEL_F64);
    for (int i = 0; complete && i < self->buckets.optim->trained.count; i++) {
        if (has_gradient(self)[i] == 0) continue;
        reel_scope scope = rl_scope_enter();
        reel_tensor gradient =
            rl_in_dtype(rl_arrived_gradient(&self->buckets, &self->buckets.parts[i]), REEL_F64);
        squares = rl_scope_leave_returning(
            scope, reel_add(squares, reel_sum(reel_square(gradient), REEL_ALL_AXES, false)));
    }
    return reel_div(reel_sqrt(combine_squares(peers, squares)), reel_scalar(divisor(self)));
}

static bool agree(rl_optim_peers *peers) {
    const rl_exchange *self = RL_EXCHANGE_OF(peers, peers);
    return rl_check_joined(self) && rl_meet(RL_RENDEZVOUS, "the update", self->name);
}

static void share_weights(rl_exchange *self) {
    const rl_buckets *buckets = &self->buckets;
    for (int i = 0; i < buckets->list.count; i++) {
        if (!is_in_use(self, &buckets->list.items[i])) continue;
        rl_pack_weights(buckets, &buckets->list.items[i]);
        rl_start(self->channel, rl_weight_collective(&buckets->list.items[i]),
                 "sharing the new weights");
    }
    rl_await(self->channel, "sharing the new weights");
    for (int i = 0; i < buckets->list.count; i++)
        if (is_in_use(self, &buckets->list.items[i]))
            rl_unpack_weights(buckets, &buckets->list.items[i]);
}

/* In one piece, since there are many, and all are small. */
static void spread_statistics(const rl_params *list) {
    int count = list->list.count;
    reel_tensor *parts = rl_calloc((size_t)count, sizeof(reel_tensor));
    for (int i = 0; parts && i < count; i++) parts[i] = rl_handle_of(list->list.items[i].tensor);
    reel_tensor all = reel_broadcast(reel_cat(parts, count, 0), 0);
    for (int64_t i = 0, first = 0; parts && i < count; first += reel_numel(parts[i++]))
        reel_assign(parts[i], reel_slice(all, 0, first, first + reel_numel(parts[i]), 1));
    free(parts);
}

static void finish_step(rl_optim_peers *peers, bool agreed, bool applied) {
    rl_exchange *self = RL_EXCHANGE_OF(peers, peers);
    if (!rl_check_joined(self)) return;
    rl_end_overlap(self);
    if (applied && self->buckets.optim->is_sharded) share_weights(self);
    /* The others have made the update, and this rank may not have: nothing can undo that. */
    if (applied && !reel_ok()) rl_world_now()->broken = true;
    if (agreed && self->statistics) spread_statistics(self->statistics);
}

const rl_optim_peers rl_exchange_steps = {combine_gradients, combine_squares, agree, finish_step,
                                          gradient_norm};
