#include "autograd/region.h"

#include "autograd/observer.h"

/* A node of the first run, by which its counterpart is recognised. */
typedef struct member {
    const reel_op *op;
    uint64_t outline, versions;
    rl_node *counterpart;
} member;

typedef enum stage { FIRST_RUN, WAITING, SECOND_RUN, REFILLING } stage;

struct rl_region {
    rl_object object;
    stage stage;
    rl_region *outer; /* during the first run */
    rl_region_body body;
    void *owner;
    rl_settings settings;
    rl_site *site; /* NULL if nothing observed the first run */
    rl_origin origin;
    rl_tensor *in[REEL_OP_MAX_INPUTS];
    uint64_t input_versions;
    RL_LIST(member) members;
    RL_LIST(rl_draws) draws;
    int members_seen, draws_seen; /* in the second run */
};

static void forget_second_run(rl_region *self) {
    for (int i = 0; i < self->members.count; i++) {
        rl_node_drop(self->members.items[i].counterpart);
        self->members.items[i].counterpart = NULL;
    }
    self->members_seen = self->draws_seen = 0;
}

static void destroy(void *object) {
    rl_region *self = object;
    forget_second_run(self);
    for (int i = 0; i < REEL_OP_MAX_INPUTS; i++) rl_drop(self->in[i]);
    rl_drop(self->owner);
    rl_drop(self->settings.autocast);
    free(self->site);
    free(self->members.items);
    free(self->draws.items);
}

static const rl_class region_class = {"recomputed call", destroy};

static uint64_t input_versions(const rl_region *self) {
    uint64_t sum = 0;
    for (int i = 0; i < REEL_OP_MAX_INPUTS; i++)
        sum += self->in[i] ? self->in[i]->array.storage->version : 0;
    return sum;
}

/* Wrapped memory may change, so both runs read a copy. A tensor given twice stays one tensor. */
static rl_tensor *hold_input(const rl_region *self, const reel_tensor *in, int index) {
    for (int i = 0; i < index; i++)
        if (in[i] == in[index]) return rl_hold(self->in[i]);
    const rl_tensor *tensor = in[index] ? rl_tensor_use(in[index]) : NULL;
    if (!tensor) return NULL;
    return rl_hold(
        rl_tensor_use(tensor->array.storage->is_shared ? rl_copy(in[index]) : in[index]));
}

static void run_body(rl_region *self, reel_tensor *out) {
    reel_tensor in[REEL_OP_MAX_INPUTS];
    for (int i = 0; i < REEL_OP_MAX_INPUTS; i++)
        in[i] = self->in[i] ? rl_handle_of(self->in[i]) : NULL;
    rl_settings_now()->region = self;
    rl_settings_now()->records_in_region = true;
    if (reel_ok()) self->body(self->owner, in, out);
}

void rl_run_region(rl_region_body body, void *owner, const reel_tensor *in, int inputs,
                   reel_tensor *out) {
    rl_settings before = *rl_settings_now();
    if (!RL_REQUIRE(!before.kv_cache, REEL_ERROR_GRADIENT,
                    "a module cannot be recomputed from a KV cache, which will have changed by "
                    "then: call reel_no_grad first"))
        return;
    rl_region *self = rl_object_new(&region_class, sizeof *self);
    if (!self) return;
    self->outer = before.region;
    self->body = body;
    self->owner = rl_hold(owner);
    self->settings = (rl_settings){.autocast = rl_hold(before.autocast),
                                   .place = before.place,
                                   .units = before.units,
                                   .device = before.device,
                                   .replaying = true};
    self->origin = rl_origin_here();
    if (before.observers) self->site = rl_site_here();
    for (int i = 0; i < inputs; i++) self->in[i] = hold_input(self, in, i);
    self->input_versions = input_versions(self);
    run_body(self, out);
    rl_settings_now()->region = before.region;
    rl_settings_now()->records_in_region = before.records_in_region;
    self->stage = WAITING;
}

static bool check_repeats(bool same) {
    return RL_REQUIRE(
        same, REEL_ERROR_GRADIENT,
        "a recomputed module did something else in its second run: keep its mode, its "
        "frozen parameters and all that steers it as they are until after backward");
}

static bool check_unchanged(bool same) {
    return RL_REQUIRE(same, REEL_ERROR_GRADIENT,
                      "an input or a parameter of a recomputed module was changed in place before "
                      "backward: change a reel_clone, or run backward first");
}

/* A hash of the node's shapes and dtypes, and of which values it saves. */
static uint64_t outline_of(const rl_node *node) {
    enum { PRIME = 1000003 };
    uint64_t hash = (uint64_t)node->inputs;
    for (int i = 0; i < node->inputs + node->outputs; i++) {
        const rl_array *value = &node->in[i].value;
        hash = hash * PRIME + 2 * (uint64_t)value->dtype + (value->storage != NULL);
        for (int axis = 0; axis < value->layout.shape.rank; axis++)
            hash = hash * PRIME + (uint64_t)value->layout.shape.dim[axis];
    }
    return hash;
}

void rl_region_add(rl_region *region, rl_node *node, uint64_t versions) {
    member seen = {node->op, outline_of(node), versions};
    if (region->stage == FIRST_RUN) {
        if (!RL_PUSH(region->members, seen)) return;
        for (int i = 0; i < node->inputs + node->outputs; i++) {
            if (node->in[i].value.storage && !node->region) node->region = rl_hold(region);
            rl_port_clear(&node->in[i]);
        }
        node->place_in_region = region->members.count - 1;
    } else if (check_repeats(region->members_seen < region->members.count)) {
        member *first = &region->members.items[region->members_seen++];
        if (check_repeats(first->op == seen.op && first->outline == seen.outline) &&
            check_unchanged(first->versions == versions))
            first->counterpart = rl_node_hold(node);
    }
}

static void run_again(rl_region *self) {
    if (!RL_REQUIRE(self->stage == WAITING, REEL_ERROR_GRADIENT,
                    "a recomputed module cannot take gradients in its own forward") ||
        !check_unchanged(input_versions(self) == self->input_versions))
        return;
    RL_SPAN(RL_SPAN_RECOMPUTE, "recompute", .origins = &self->origin, .origin_count = 1);
    reel_scope scope = rl_scope_enter();
    if (!scope.id) return;
    rl_settings caller = *rl_settings_now();
    *rl_settings_now() = self->settings;
    rl_settings_now()->observers = caller.observers;
    rl_settings_now()->rehearsing = caller.rehearsing;
    self->stage = SECOND_RUN;
    rl_frame frame;
    rl_site_enter(&frame, self->site);
    run_body(self, (reel_tensor[REEL_OP_MAX_OUTPUTS]){0});
    rl_frame_leave(&frame);
    check_repeats(self->members_seen == self->members.count &&
                  self->draws_seen == self->draws.count);
    self->stage = rl_scope_leave(scope) == REEL_OK ? REFILLING : WAITING;
    if (!reel_ok()) forget_second_run(self);
}

void rl_region_refill(rl_node *node) {
    rl_region *region = node->region;
    if (region && region->stage != REFILLING) run_again(region);
    if (!region || !reel_ok()) return;
    rl_node *counterpart = region->members.items[node->place_in_region].counterpart;
    for (int i = 0; i < node->inputs + node->outputs; i++) {
        node->in[i].value = counterpart->in[i].value;
        node->in[i].version = counterpart->in[i].version;
        counterpart->in[i].value.storage = NULL;
    }
    node->region = NULL;
    rl_drop(region);
}

rl_draws rl_region_draws(rl_region *region, int64_t counters) {
    if (!region) return rl_advance_stream(counters);
    if (region->stage == SECOND_RUN)
        return check_repeats(region->draws_seen < region->draws.count)
                   ? region->draws.items[region->draws_seen++]
                   : (rl_draws){0};
    rl_draws draws = rl_region_draws(region->outer, counters);
    return RL_PUSH(region->draws, draws) ? draws : (rl_draws){0};
}
