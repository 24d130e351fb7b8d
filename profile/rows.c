/* The rows by phase, by op and by module, as sums over the call tree. */
#include "profile/profile.h"

#include <string.h>

const char *const rl_phase_names[RL_PROFILE_PHASES] = {"forward", "backward",    "optimizer",
                                                       "data",    "collectives", "checkpoints"};

typedef struct grouping {
    rl_row_list *rows;
    rl_index_map index;
    reel_profile_row lost; /* takes the place of one for which there was no memory */
} grouping;

static reel_profile_row *row_for(grouping *self, const char *name, reel_phase phase) {
    const void *key = rl_key_of(name, phase, 0);
    int at = rl_index_find(&self->index, key);
    if (at != RL_NONE) return &self->rows->items[at];
    if (!RL_PUSH(*self->rows, (reel_profile_row){name, phase})) return &self->lost;
    rl_index_put(&self->index, key, self->rows->count - 1);
    return &self->rows->items[self->rows->count - 1];
}

static void add(reel_cost *sum, reel_cost part) {
    sum->seconds += part.seconds;
    sum->host_seconds += part.host_seconds;
    sum->flops += part.flops;
    sum->bytes += part.bytes;
}

static void add_to_phase(grouping *phases, const rl_profile *self, const rl_call_place *place) {
    reel_profile_row *row = row_for(phases, rl_phase_names[place->phase], place->phase);
    add(&row->self, place->self);
    add(&row->total, place->self);
    bool enters =
        place->parent == RL_OUTSIDE || self->places.items[place->parent].phase != place->phase;
    if (enters && place->kind != RL_SPAN_PROGRAM) row->calls += place->calls;
}

static void add_to_ops(grouping *ops, const rl_profile *self, int index) {
    const rl_call_place *places = self->places.items;
    int owner = rl_row_place(self, index);
    if (rl_is_op_place(self, owner)) {
        reel_profile_row *row = row_for(ops, places[owner].name, places[owner].phase);
        add(&row->self, places[index].self);
        if (owner == index) row->calls += places[index].calls;
    }
    for (int outer = owner; outer != RL_OUTSIDE; outer = places[outer].parent)
        if (rl_is_op_place(self, outer))
            add(&row_for(ops, places[outer].name, places[outer].phase)->total, places[index].self);
}

static void add_to_modules(grouping *modules, const rl_profile *self, const rl_call_place *place) {
    for (int at = place->module; at != RL_OUTSIDE; at = self->modules.items[at].parent) {
        reel_profile_row *row = row_for(modules, self->modules.items[at].path, place->phase);
        add(&row->total, place->self);
        if (at != place->module) continue;
        add(&row->self, place->self);
        if (place->kind == RL_SPAN_MODULE) row->calls += place->calls;
    }
}

static int slower_first(const reel_cost *a, const reel_cost *b) {
    if (a->seconds != b->seconds) return a->seconds < b->seconds ? 1 : -1;
    return (a->host_seconds < b->host_seconds) - (a->host_seconds > b->host_seconds);
}

static int by_self(const void *a, const void *b) {
    return slower_first(&((const reel_profile_row *)a)->self, &((const reel_profile_row *)b)->self);
}

static int by_total(const void *a, const void *b) {
    return slower_first(&((const reel_profile_row *)a)->total,
                        &((const reel_profile_row *)b)->total);
}

void rl_sum_rows(rl_profile *self) {
    grouping views[] = {{&self->rows[0]}, {&self->rows[1]}, {&self->rows[2]}};
    for (int i = RL_OUTSIDE + 1; i < self->places.count; i++) {
        rl_call_place *place = &self->places.items[i];
        if (self->timelines.count == 0) place->self.seconds = place->self.host_seconds;
        add_to_phase(&views[REEL_BY_PHASE], self, place);
        add_to_ops(&views[REEL_BY_OP], self, i);
        add_to_modules(&views[REEL_BY_MODULE], self, place);
    }
    for (int i = 0; i < RL_COUNT(views); i++) {
        if (self->rows[i].count > 0)
            qsort(self->rows[i].items, (size_t)self->rows[i].count, sizeof(reel_profile_row),
                  i == REEL_BY_OP ? by_self : by_total);
        rl_index_free(&views[i].index);
    }
}

const reel_profile_row *reel_profile_rows(reel_profile profile, reel_profile_view view,
                                          int *count) {
    const rl_profile *self = rl_stopped_profile(profile);
    bool is_view = (unsigned)view <= REEL_BY_MODULE;
    RL_REQUIRE(is_view, REEL_ERROR_ARGUMENT, "%d is not a reel_profile_view", (int)view);
    RL_REQUIRE(count, REEL_ERROR_ARGUMENT, "reel_profile_rows needs a place for the count");
    if (!count) return NULL;
    *count = self && is_view ? self->rows[view].count : 0;
    return *count ? self->rows[view].items : NULL;
}

const reel_profile_row *reel_profile_find(reel_profile profile, reel_profile_view view,
                                          const char *name, reel_phase phase) {
    int count;
    const reel_profile_row *rows = reel_profile_rows(profile, view, &count);
    for (int i = 0; i < count; i++)
        if (rows[i].phase == phase && (!name || strcmp(rows[i].name, name) == 0)) return &rows[i];
    return NULL;
}
