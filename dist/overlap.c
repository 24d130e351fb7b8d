/* Sending buckets while backward still runs.
 *
 * A program does not say which backward pass is a step's last, so that is predicted from the recent
 * steps, as is the optimizer whose step comes next. A wrong guess costs time and nothing else: the
 * step sends whatever has not gone, or has changed since it went. */
#include "dist/exchange.h"

/* Those whose optimizer is alive, and the last to step. Only the world's thread uses them. */
static rl_exchange *exchanges, *last_to_step;

static bool is_joined(const rl_exchange *self) {
    return rl_world_now() && rl_world_now()->number == self->world_number;
}

bool rl_check_joined(const rl_exchange *exchange) {
    if (is_joined(exchange)) return true;
    reel_fail(REEL_ERROR_RANKS, "the optimizer is data parallel, but its world has been left, or "
                                "belongs to another thread: keep the world with reel_retain");
    return false;
}

void rl_send_bucket(rl_exchange *exchange, int index) {
    const rl_bucket *bucket = &exchange->buckets.list.items[index];
    if (!bucket->memory.storage) return;
    if (exchange->buckets.optim) rl_pack_gradients(&exchange->buckets, bucket);
    char what[96];
    snprintf(what, sizeof what, "the sum of bucket %d of %s", index, exchange->name);
    rl_start(exchange->channel, rl_gradient_collective(bucket), what);
    exchange->sent++;
}

static void catch_up(rl_early_sender *sender, int sent) {
    while (sender->sent < sent) rl_send_bucket((rl_exchange *)sender, sender->sent++);
}

static rl_bucket *bucket_of(const rl_exchange *self, int trained) {
    return &self->buckets.list.items[self->buckets.parts[self->buckets.part_of[trained]].bucket];
}

static void expect_gradient(rl_leaf_listener *listener, int place, uint64_t pass) {
    rl_exchange *self = RL_EXCHANGE_OF(listener, listener);
    if (pass != self->last_pass) {
        self->last_pass = pass;
        self->passes++;
        for (int i = 0; i < self->buckets.list.count; i++)
            self->buckets.list.items[i].unfinished = 0;
    }
    bucket_of(self, place)->unfinished++;
}

static bool is_last_pass(const rl_exchange *self) {
    int most = 0;
    for (int i = 0; i < RL_REMEMBERED_STEPS; i++) most = RL_MAX(most, self->recent_passes[i]);
    return self->passes == most;
}

/* Asking how far the channel has got is also what moves MPI's data. */
static void gradient_is_ready(rl_leaf_listener *listener, int place) {
    rl_exchange *self = RL_EXCHANGE_OF(listener, listener);
    bucket_of(self, place)->unfinished--;
    if (!is_joined(self) || rl_world_now()->early != &self->sender || !is_last_pass(self)) return;
    int ready = self->sender.sent;
    while (ready < self->buckets.list.count && self->buckets.list.items[ready].unfinished <= 0)
        ready++;
    int64_t before = self->sent;
    rl_send_early(rl_world_now(), ready);
    self->sent_early += self->sent - before;
    if (self->sender.sent > 0) rl_finished(self->channel);
}

void rl_end_overlap(rl_exchange *exchange) {
    rl_world *world = rl_world_now();
    rl_exchange *early = (rl_exchange *)world->early;
    if (early && early->sender.sent > 0) {
        rl_await(early->channel, "the gradients' buckets");
        early->sender.sent = 0;
    }
    exchange->sender.sent = 0;
    exchange->recent_passes[exchange->steps++ % RL_REMEMBERED_STEPS] = exchange->passes;
    exchange->passes = 0;
    if (last_to_step) last_to_step->successor = exchange;
    last_to_step = exchange;
    world->early = rl_hold(exchange->successor ? exchange->successor : exchange);
    rl_drop(early);
}

/* A rank that lacks some of its buckets could not match what the others send. */
static void follow_to_cpu(rl_optim_peers *peers) {
    rl_exchange *self = RL_EXCHANGE_OF(peers, peers);
    if (!rl_check_joined(self)) return;
    rl_await(self->channel, "the gradients' buckets");
    self->channel = rl_channel_for(rl_cpu());
    rl_listen_to_gradients(self->buckets.optim, &self->listener);
    for (int i = 0; i < self->buckets.list.count; i++) {
        rl_bucket *bucket = &self->buckets.list.items[i];
        if (!bucket->memory.storage) continue;
        rl_array_drop(&bucket->memory);
        rl_wake_bucket(&self->buckets, bucket);
    }
    rl_world_now()->broken |= !reel_ok();
}

/* The optimizer is going. The world may still hold the exchange, to match what others have sent. */
static void detach(rl_optim_peers *peers) {
    rl_exchange *self = RL_EXCHANGE_OF(peers, peers);
    rl_listen_to_gradients(self->buckets.optim, NULL);
    self->buckets.optim = NULL;
    self->sender.abandoned = true;
    if (last_to_step == self) last_to_step = NULL;
    for (rl_exchange **link = &exchanges; *link;) {
        if ((*link)->successor == self) (*link)->successor = NULL;
        if (*link == self)
            *link = self->next;
        else
            link = &(*link)->next;
    }
    rl_drop(self);
}

static void destroy(void *object) {
    rl_exchange *self = object;
    rl_free_buckets(&self->buckets);
    rl_drop(self->statistics);
    free(self->census);
}

rl_exchange *rl_exchange_new(rl_optim *optim, const reel_data_parallel_options *options,
                             reel_params statistics) {
    static const rl_class exchange_class = {"gradient exchange", destroy};
    rl_exchange *self = rl_object_new(&exchange_class, sizeof *self);
    if (!self) return NULL;
    self->sender.catch_up = catch_up;
    self->peers = rl_exchange_steps;
    self->peers.follow_to_cpu = follow_to_cpu;
    self->peers.detach = detach;
    self->listener = (rl_leaf_listener){expect_gradient, gradient_is_ready};
    self->world_number = rl_world_now()->number;
    self->statistics = statistics ? rl_hold(rl_use(statistics, &rl_params_class)) : NULL;
    rl_plan_buckets(&self->buckets, optim, options);
    self->census = rl_calloc((size_t)rl_census_size(&self->buckets), sizeof(double));
    return reel_ok() ? self : NULL;
}

void rl_attach_exchange(rl_exchange *exchange, rl_channel *channel) {
    rl_optim *optim = exchange->buckets.optim;
    snprintf(exchange->name, sizeof exchange->name, "optimizer %d (%.24s)",
             rl_world_now()->optimizers++, optim->rule.name);
    exchange->channel = channel;
    exchange->next = exchanges;
    exchanges = rl_hold(exchange);
    optim->peers = &exchange->peers;
    rl_listen_to_gradients(optim, &exchange->listener);
}

int64_t reel_buckets(reel_optim optim, reel_bucket_count count) {
    const rl_optim *found = rl_lookup(optim, &rl_optim_class);
    RL_REQUIRE((unsigned)count <= REEL_BUCKETS_ARRIVED, REEL_ERROR_ARGUMENT,
               "%d is not a reel_bucket_count", (int)count);
    if (!found || !found->peers) return 0;
    rl_exchange *self = RL_EXCHANGE_OF(found->peers, peers);
    int64_t awake = 0, bytes = 0, gone = 0;
    for (int i = 0; i < self->buckets.list.count; i++) {
        const rl_bucket *bucket = &self->buckets.list.items[i];
        if (!bucket->memory.storage) continue;
        awake++;
        gone += i < self->sender.sent;
        bytes += bucket->length * (int64_t)reel_dtype_size(bucket->wire_dtype);
    }
    switch (count) {
    case REEL_BUCKETS: return awake;
    case REEL_BUCKET_BYTES: return bytes;
    case REEL_BUCKETS_SENT: return self->sent;
    case REEL_BUCKETS_SENT_EARLY: return self->sent_early;
    default: break;
    }
    if (gone == 0 || !is_joined(self)) return 0;
    int64_t under_way = self->channel->started - rl_finished(self->channel);
    return RL_MAX(gone - under_way, 0);
}
