/* Decides how each op runs. reel/amp/policy.h gives the order of the rules. */
#include "amp/amp.h"

#include <string.h>

static rl_amp *amp_of(const rl_cast_policy *hooks) { return (rl_amp *)hooks; }

static bool is_kept(const rl_amp *self, const rl_place *place) {
    return !self->options.enabled || (place->override >= 0 && place->format == REEL_F32);
}

/* REEL_AUTO if there is none. */
static reel_dtype override_of(const rl_amp *self, const char *op) {
    for (int i = 0; self->policy && op && i < self->policy->overrides.count; i++) {
        const reel_override *it = &self->policy->overrides.items[i];
        if (it->kind != REEL_OVERRIDE_MODULE && strcmp(it->name, op) == 0) return it->dtype;
    }
    bool is_linear = op && (strcmp(op, "linear_relu") == 0 || strcmp(op, "quantized_linear") == 0);
    return is_linear ? override_of(self, "linear") : REEL_AUTO;
}

reel_dtype rl_linear_format(const rl_amp *self, const rl_place *place) {
    reel_dtype own = is_kept(self, place) ? REEL_F32 : override_of(self, "linear");
    return own == REEL_AUTO ? place->format : own;
}

/* What the other products run in, where Linear modules have a format of their own. */
static reel_dtype for_any_product(reel_dtype format) {
    if (format == REEL_F8_E4M3) return REEL_BF16;
    return rl_is_quantized(format) ? REEL_F32 : format;
}

/* With REEL_AUTO it casts nothing. */
static rl_op_plan plan_in(const rl_amp *self, reel_dtype format) {
    reel_amp_tile tile = self->options.tile;
    reel_dtype cast = format == REEL_TF32 ? REEL_F32 : format;
    return (rl_op_plan){self->options.autocast || !self->options.enabled ? cast : REEL_AUTO,
                        {format == REEL_TF32, {tile.m, tile.n, tile.k}}};
}

/* An op that is not cast keeps TF32 for any product that it runs inside. */
static rl_op_plan plan_by_class(const rl_amp *self, reel_cast_class cast, reel_dtype format) {
    rl_op_plan plan = plan_in(self, for_any_product(format));
    bool casts = plan.cast != REEL_AUTO && (for_any_product(format) != REEL_F32 || self->policy);
    if (!casts || cast == REEL_CAST_NONE)
        plan.cast = REEL_AUTO;
    else if (cast != REEL_CAST_LOW)
        plan.cast = REEL_F32;
    return plan;
}

static bool is_small(const rl_amp *self, const reel_op *op, const reel_op_call *call) {
    int64_t sides[3];
    return rl_product_sides(op, call, sides) &&
           RL_MIN(sides[0], RL_MIN(sides[1], sides[2])) < self->options.min_size;
}

static reel_path_reason reason_by_class(const rl_amp *self, const reel_op *op,
                                        const rl_place *place) {
    if (!self->options.autocast && place->format != REEL_TF32) return REEL_REASON_INPUTS;
    if (op->cast == REEL_CAST_F32) return REEL_REASON_CLASS;
    return place->override >= 0 ? REEL_REASON_MODULE_OVERRIDE : REEL_REASON_DTYPE;
}

rl_decision rl_decide(const rl_amp *self, const reel_op *op, const reel_op_call *call) {
    const rl_place *place = &self->places.items[rl_settings_now()->place];
    if (is_kept(self, place))
        return (rl_decision){plan_in(self, REEL_F32), self->options.enabled
                                                          ? REEL_REASON_MODULE_OVERRIDE
                                                          : REEL_REASON_DISABLED};
    reel_dtype own = override_of(self, op->name);
    if (own != REEL_AUTO) return (rl_decision){plan_in(self, own), REEL_REASON_OP_OVERRIDE};
    if (self->options.min_size > 0 && op->cast == REEL_CAST_LOW) {
        /* A composite's result stays as its products made it. */
        if (!call) return (rl_decision){plan_in(self, REEL_AUTO), REEL_REASON_MIN_SIZE};
        if (is_small(self, op, call))
            return (rl_decision){plan_in(self, REEL_F32), REEL_REASON_MIN_SIZE};
    }
    return (rl_decision){plan_by_class(self, op->cast, place->format),
                         reason_by_class(self, op, place)};
}

static __attribute__((noinline)) rl_op_plan plan_in_full(rl_amp *self, const reel_op *op,
                                                         const reel_op_call *call) {
    rl_decision decision = rl_decide(self, op, call);
    if (call && self->trace.on) rl_log_path(self, op, call, &decision);
    return decision.plan;
}

static rl_op_plan plan(const rl_cast_policy *hooks, const reel_op *op, const reel_op_call *call) {
    rl_amp *self = amp_of(hooks);
    if (!self->class_decides || self->trace.on) return plan_in_full(self, op, call);
    return self->plan_of_class[RL_MIN((unsigned)op->cast, REEL_CAST_F32)];
}

static int place_of(const rl_cast_policy *hooks, reel_object module, int caller) {
    int place = rl_index_find(&amp_of(hooks)->place_of, module);
    return place < 0 ? caller : place;
}

void rl_start_planning(rl_amp *self) {
    self->hooks.plan = plan;
    self->hooks.place_of = self->places.count > 1 ? place_of : NULL;
    self->hooks.wants_plain_ops =
        self->policy || self->options.min_size > 0 || self->options.dtype == REEL_F64;
    self->class_decides = self->options.enabled && !self->policy && self->options.min_size == 0;
    for (int i = 0; i < RL_COUNT(self->plan_of_class); i++)
        self->plan_of_class[i] = plan_by_class(self, (reel_cast_class)i, self->options.dtype);
}
