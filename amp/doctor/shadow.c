/* Watching a forward pass in low precision. Each op runs a second time in fp32, from the layer's
 * own inputs, so what differs is that layer's doing alone. An op that overflows is mended: the fp32
 * result takes its place, as if it had been kept. So one pass finds every layer that is at fault,
 * also one that only receives a value that is too large for it. */
#include "amp/doctor/twins.h"
#include "autograd/ops/op.h"
#include "autograd/random.h"

#include <math.h>
#include <string.h>

typedef struct watcher {
    rl_observer observer;
    rl_doctor *doctor;
    rl_trial *trial;
    bool measures; /* otherwise it only counts products */
    rl_twins twins;
    RL_LIST(rl_tensor *) held; /* the inputs of mended ops, which the engine reads after us */
    int layer;                 /* of the last op */
    bool composite_ran_ops;
} watcher;

/* One op, as fp32 has it. */
typedef struct shadow {
    reel_tensor in[REEL_OP_MAX_INPUTS], out[REEL_OP_MAX_OUTPUTS];
    bool differs, holds_mask;
    bool cast_overflowed, out_of_range;
} shadow;

/* A layer's error is the largest among the results that leave it. */
static void destroy(void *object) {
    watcher *self = object;
    for (int i = 0; i < self->twins.all.count; i++) {
        const rl_twin *twin = &self->twins.all.items[i];
        rl_findings *found = &self->trial->layers[twin->layer];
        if (twin->used_within && !twin->used_outside) continue;
        found->error = RL_MAX(found->error, twin->error);
        if (!found->ailment && found->error > self->doctor->options.tolerance)
            found->ailment = REEL_AILMENT_ERROR;
    }
    rl_twins_free(&self->twins);
    for (int i = 0; i < self->held.count; i++) rl_drop(self->held.items[i]);
    free(self->held.items);
}

static const rl_class watcher_class = {"watcher", destroy};

static bool is_half(reel_tensor x) { return x && rl_is_half(reel_dtype_of(x)); }

static double safe_limit(const watcher *self, reel_dtype format) {
    return rl_limits_of(format).largest / self->doctor->options.headroom;
}

/* Adds values to the layer's count. Returns whether they are out of the format's safe range. */
static bool judge(const watcher *self, const rl_census *census, reel_dtype format) {
    rl_findings *found = &self->trial->layers[self->layer];
    bool cramped = census->largest > safe_limit(self, format);
    if (rl_is_half(format)) rl_census_add(&found->forward, census);
    if (census->overflowed > 0)
        found->ailment = REEL_AILMENT_OVERFLOW;
    else if (cramped && !found->ailment)
        found->ailment = REEL_AILMENT_NO_HEADROOM;
    return census->overflowed > 0 || cramped;
}

/* For a value that was rounded outside any op, or by one that cannot be repeated. */
static void judge_alone(const watcher *self, reel_tensor x) {
    if (!is_half(x) || rl_twin_of(&self->twins, x)) return;
    rl_census census = rl_inspect_values(x);
    judge(self, &census, reel_dtype_of(x));
}

/* masked_fill(scores, hidden, -1e9) leaves f16's range on purpose. */
static bool is_mask_value(const watcher *self, const reel_op *op, reel_tensor x) {
    const rl_array *array = rl_array_of(x);
    return array->storage && array->storage->is_constant && reel_dtype_is_float(array->dtype) &&
           array->storage->constant.real < -safe_limit(self, REEL_F16) &&
           strcmp(op->name, "where") == 0;
}

static void count_in_fp8(const watcher *self, reel_tensor x) {
    rl_spectrum spectrum;
    rl_take_spectrum(x, &spectrum);
    rl_census census = rl_predict(&spectrum, 1, REEL_F8_E4M3);
    rl_census_add(&self->trial->layers[self->layer].forward, &census);
}

static void take_input(watcher *self, const rl_op_event *event, int index, shadow *exact) {
    reel_tensor given = event->given[index], in = event->call->in[index];
    if (!in) return;
    rl_twin *twin = rl_twin_of(&self->twins, given);
    bool own = twin && twin->layer == self->layer && twin->exact;
    bool was_cast = reel_dtype_of(in) != reel_dtype_of(given);
    if (twin) *(own ? &twin->used_within : &twin->used_outside) = true;
    exact->in[index] =
        own ? rl_handle_of(twin->exact) : rl_widen(was_cast && is_half(in) ? given : in);
    bool in_fp8 = index < 2 && rl_is_fp8_linear(event->op);
    exact->differs |= own || in_fp8 || is_half(in);
    if (in_fp8) count_in_fp8(self, in);
    bool is_product = event->op->cast == REEL_CAST_LOW;
    if (!is_product)
        exact->holds_mask |= (twin && twin->holds_mask) || is_mask_value(self, event->op, given);
    if (was_cast && is_half(in)) {
        rl_census census = rl_compare_values(in, 1, exact->in[index], -INFINITY);
        exact->out_of_range |= judge(self, &census, reel_dtype_of(in));
        exact->cast_overflowed |= census.overflowed > 0;
    } else if (is_product && !(event->op->uncast & REEL_IN(index))) {
        judge_alone(self, in);
    }
}

/* False for an op that keeps an object or draws random numbers, whose second run is another. */
static bool run_again(const rl_op_event *event, shadow *exact) {
    if (rl_is_fp8_linear(event->op)) {
        exact->out[0] = reel_linear(exact->in[0], exact->in[1], exact->in[2]);
        return reel_ok();
    }
    if (event->call->keep) return false;
    reel_scope scope = rl_scope_enter_plain(NULL);
    if (!scope.id) return false;
    rl_settings *now = rl_settings_now();
    now->replaying = true;
    now->region = NULL;
    now->units.tf32 = false;
    reel_use_rng(reel_rng_new(0));
    reel_op_call call = {event->call->attrs, event->call->inputs, event->call->outputs, exact->in,
                         exact->out};
    if (reel_ok()) event->op->forward(&call);
    bool drew = rl_advance_stream(0).counter > 0;
    rl_scope_leave_with(scope, exact->out, call.outputs);
    return reel_ok() && !drew;
}

static bool is_result(const rl_op_event *event, int output) {
    return (output == 0 || !(event->op->no_grad & REEL_OUT(output))) &&
           rl_compute_dtype(reel_dtype_of(event->call->out[output])) == REEL_F32;
}

static rl_twin measure_output(watcher *self, const rl_op_event *event, int index, shadow *exact) {
    reel_tensor low = event->call->out[index], wide = rl_widen(exact->out[index]);
    double mask = exact->holds_mask ? -safe_limit(self, REEL_F16) : -INFINITY;
    /* An input that overflowed has been counted, and spoils results that are within range. */
    reel_tensor rounded = exact->cast_overflowed ? rl_in_dtype(wide, reel_dtype_of(low)) : low;
    rl_census census = rl_compare_values(rounded, 1, wide, mask);
    /* A half that comes of f32 inputs too is the program's own choice. */
    if (rl_does_arithmetic(event->op) && !is_half(exact->out[index]))
        exact->out_of_range |= judge(self, &census, reel_dtype_of(low));
    return (rl_twin){rl_tensor_use(low), rl_tensor_use(wide), .layer = self->layer,
                     .error = rl_relative_error(&census),
                     .holds_mask = exact->holds_mask && event->op->cast == REEL_CAST_NONE};
}

static reel_tensor held(watcher *self, reel_tensor x) {
    rl_tensor *tensor = x ? rl_tensor_use(x) : NULL;
    if (tensor && RL_PUSH(self->held, tensor)) rl_hold(tensor);
    return x;
}

/* Later ops see no error in a mended result, so the layer is charged with it here. */
static void mend(watcher *self, const rl_op_event *event, const shadow *exact, double error) {
    rl_findings *found = &self->trial->layers[self->layer];
    found->error = found->ailment == REEL_AILMENT_OVERFLOW ? INFINITY : RL_MAX(found->error, error);
    for (int i = 0; i < event->call->inputs; i++)
        ((reel_tensor *)event->call->in)[i] = held(self, exact->in[i]);
    for (int i = 0; i < event->call->outputs; i++) event->call->out[i] = held(self, exact->out[i]);
    self->trial->was_mended = true;
}

/* fp8 is not mended: its result has the range of fp32, and its rule needs its other outputs. */
static void compare_outputs(watcher *self, const rl_op_event *event, shadow *exact) {
    rl_twin twins[REEL_OP_MAX_OUTPUTS] = {0};
    for (int i = 0; i < event->call->outputs; i++)
        if (is_result(event, i)) twins[i] = measure_output(self, event, i, exact);
    bool mends = exact->out_of_range && !rl_is_fp8_linear(event->op);
    if (mends) mend(self, event, exact, twins[0].error);
    for (int i = 0; i < event->call->outputs; i++) {
        if (mends && twins[i].low) twins[i].low = rl_tensor_use(event->call->out[i]);
        rl_twins_add(&self->twins, twins[i]);
    }
}

static void count_product(const watcher *self, const rl_op_event *event) {
    rl_findings *found = &self->trial->layers[self->layer];
    found->ran = true;
    if (event->op->cast != REEL_CAST_LOW || strcmp(event->op->name, "prelu") == 0) return;
    found->products++;
    found->low_products += is_half(event->call->in[0]) || rl_is_fp8_linear(event->op);
}

static void after(rl_observer *observer, const rl_op_event *event) {
    watcher *self = (watcher *)observer;
    if (!reel_ok() || event->node || event->is_internal || rl_settings_now()->replaying) return;
    self->layer = rl_layer_at(self->doctor, event);
    self->composite_ran_ops = rl_settings_now()->in_composite;
    count_product(self, event);
    if (!self->measures) return;
    rl_twins_close(&self->twins, self->doctor, self->layer);
    shadow exact = {0};
    for (int i = 0; i < event->call->inputs; i++) take_input(self, event, i, &exact);
    if (exact.differs && run_again(event, &exact))
        compare_outputs(self, event, &exact);
    else
        for (int i = 0; exact.differs && i < event->call->outputs; i++)
            judge_alone(self, event->call->out[i]);
}

static void after_composite(rl_observer *observer, const char *name, const reel_tensor *results,
                            int count) {
    watcher *self = (watcher *)observer;
    (void)name;
    for (int i = 0; self->measures && self->composite_ran_ops && i < count && reel_ok(); i++)
        judge_alone(self, results[i]);
    self->composite_ran_ops = false;
}

void rl_watch_forward(rl_doctor *doctor, rl_trial *trial, bool measures) {
    watcher *self = rl_object_new(&watcher_class, sizeof *self);
    if (!self) return;
    self->observer.after = after;
    self->observer.after_composite = after_composite;
    self->doctor = doctor;
    self->trial = trial;
    self->measures = measures;
    rl_observe(&self->observer);
}
