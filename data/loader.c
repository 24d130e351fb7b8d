/* A loader's state, and its steps. */
#include "data/loader.h"

#include "autograd/pin.h"
#include "backend/span.h"
#include "base/log.h"
#include "data/streams.h"

#include <inttypes.h>

static void destroy_loader(void *object) {
    rl_loader *self = object;
    rl_prefetcher_free(self->prefetcher);
    rl_drop(self->recipe.dataset);
    free(self->recipe.weights.running_sums);
    rl_padding_free(&self->recipe.padding);
}

/* A file holds a constant as it does a number, so a run may be given the permission later. */
static void visit_fingerprint(const rl_loader *self, reel_visitor *visitor, const char *name,
                              int64_t *value) {
    if (self->allow_other_data)
        reel_visit_i64(visitor, name, value);
    else
        reel_visit_constant(visitor, name, *value);
}

static void list_loader_state(void *object, reel_visitor *visitor) {
    rl_loader *self = object;
    visit_fingerprint(self, visitor, "dataset_size", &self->data_then.samples);
    if (self->data.weights)
        visit_fingerprint(self, visitor, "weights_checksum", &self->data_then.weights);
    if (self->local) reel_visit_constant(visitor, "ranks_with_local_data", self->ranks);
    reel_visit_constant(visitor, "shuffle", self->recipe.shuffle);
    reel_visit_i64(visitor, "seed", &self->seed);
    reel_visit_i64(visitor, "epoch", &self->at.epoch);
    reel_visit_i64(visitor, "position", &self->at.position);
    reel_visit_i64(visitor, "steps", &self->at.steps);
}

const rl_class rl_loader_class = {"loader", destroy_loader, list_loader_state};

/* The same place, or the start of the next epoch if this one has no batch left. */
static rl_loader_place settle(const rl_loader *self, rl_loader_place at) {
    int64_t left = self->length - at.position;
    if (left >= (self->drop_last ? self->batch : 1)) return at;
    return (rl_loader_place){.epoch = at.epoch + 1, .steps = at.steps};
}

static int64_t batch_size_at(const rl_loader *self, rl_loader_place at) {
    return RL_MIN(self->batch, self->length - at.position);
}

static rl_loader_place advance(const rl_loader *self, rl_loader_place at) {
    return settle(self,
                  (rl_loader_place){at.epoch, at.position + batch_size_at(self, at), at.steps + 1});
}

static bool is_count(int64_t value) { return value >= 0 && value < INT64_MAX / 2; }

/* Where the next batch begins. Fails, and gives the very start, if that is nowhere. A position
 * means nothing in the order of another number of samples, so then the epoch begins again. */
static bool find_place(const rl_loader *self, rl_loader_place *found) {
    rl_loader_place at = self->at;
    if (self->data_then.samples != self->data.samples) at.position = 0;
    bool possible = is_count(at.epoch) && is_count(at.steps) && is_count(at.position) &&
                    at.position < self->length;
    *found = possible ? settle(self, at) : (rl_loader_place){0};
    if (!possible)
        reel_fail(REEL_ERROR_FORMAT,
                  "the loader was restored to an impossible place: epoch %" PRId64
                  ", position %" PRId64 " of %" PRId64 " samples, step %" PRId64,
                  at.epoch, at.position, self->length, at.steps);
    return possible;
}

/* The first ranks get one more, where the batch does not divide. */
static rl_ticket share_of(const rl_loader *self, rl_ticket all) {
    int64_t each = all.count / self->ranks, extra = all.count % self->ranks;
    all.position += each * self->rank + RL_MIN(self->rank, extra);
    all.count = each + (self->rank < extra);
    return all;
}

/* The rank's data may have run out. Its seed is its own, or all would draw the same numbers. */
static rl_ticket local_part_of(const rl_loader *self, rl_ticket all) {
    int64_t left = RL_MAX(self->recipe.dataset->size - all.position, 0);
    all.count = self->drop_last && left < self->batch ? 0 : RL_MIN(all.count, left);
    all.seed = rl_data_random(all.seed, RL_FOR_RANKS, 0, self->rank).first;
    return all;
}

/* The dataset's tensors may have been exported since the last batch. Returns their writes. */
static uint64_t review_sharing(rl_loader *self) {
    rl_sharing sharing = rl_dataset_sharing(self->recipe.dataset);
    if (!rl_can_prefetch(sharing)) {
        rl_prefetcher_free(self->prefetcher);
        self->prefetcher = NULL;
        self->ahead = 0;
    }
    return sharing.writes;
}

static reel_batch batch_at(rl_loader *self, rl_loader_place at) {
    rl_ticket tickets[1 + RL_MAX_PREFETCH];
    uint64_t writes = self->prefetcher ? review_sharing(self) : 0;
    int count = 0;
    do {
        rl_ticket all = {(uint64_t)self->seed, at.epoch, at.position, batch_size_at(self, at),
                         writes};
        tickets[count] = self->local ? local_part_of(self, all) : share_of(self, all);
        at = advance(self, at);
    } while (count++ < self->ahead);
    reel_params fields = self->prefetcher ? rl_prefetcher_take(self->prefetcher, tickets)
                                          : rl_make_fields(&self->recipe, tickets);
    return rl_deliver(&self->recipe, fields, tickets[0].count);
}

static void move_to(rl_loader *self, rl_loader_place next) {
    if (self->data_then.samples != self->data.samples)
        rl_log(REEL_LOG_WARNING,
               "the dataset has %" PRId64 " samples, and had %" PRId64
               " when the run was saved: epoch %" PRId64 " begins again",
               self->data.samples, self->data_then.samples, self->at.epoch);
    self->data_then = self->data;
    self->at = next;
}

reel_batch reel_loader_next(reel_loader loader) {
    RL_PIN(loader);
    rl_loader *self = rl_lookup(loader, &rl_loader_class);
    rl_loader_place at;
    if (!self || !find_place(self, &at)) return RL_FAILED_BATCH;
    RL_SPAN(RL_SPAN_DATA, "loader_next");
    reel_batch batch = batch_at(self, at);
    /* The other ranks know of no failure yet, and move on. */
    if (reel_ok() || self->ranks > 1) move_to(self, advance(self, at));
    return batch;
}

reel_status reel_loader_skip(reel_loader loader) {
    rl_loader *self = rl_use(loader, &rl_loader_class);
    rl_loader_place at;
    if (self && find_place(self, &at)) move_to(self, advance(self, at));
    return reel_error_status();
}

static rl_loader_place progress_of(reel_loader loader) {
    const rl_loader *self = rl_lookup(loader, &rl_loader_class);
    rl_loader_place at = {0};
    if (self) find_place(self, &at);
    return at;
}

int64_t reel_loader_epoch(reel_loader loader) { return progress_of(loader).epoch; }
int64_t reel_loader_steps(reel_loader loader) { return progress_of(loader).steps; }

int64_t reel_loader_batches(reel_loader loader) {
    const rl_loader *self = rl_lookup(loader, &rl_loader_class);
    if (!self) return 0;
    if (self->length == REEL_ENDLESS) return REEL_ENDLESS;
    return self->drop_last ? self->length / self->batch : rl_ceil_div(self->length, self->batch);
}
