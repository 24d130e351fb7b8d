/* An exponential moving average of weights. */
#include "optim/rules.h"

typedef struct rl_ema {
    rl_object object;
    reel_ema_options options;
    rl_params *model, *average;
    rl_params *set_aside; /* the model's own values, while it holds the averages */
    int64_t updates;
} rl_ema;

static void destroy(void *object) {
    rl_ema *self = object;
    rl_drop(self->model);
    rl_drop(self->average);
    rl_drop(self->set_aside);
}

static bool check_not_swapped(const rl_ema *self) {
    return RL_REQUIRE(!self->set_aside, REEL_ERROR_ARGUMENT,
                      "the model holds its moving average: call reel_ema_swap again first");
}

static void list_state(void *object, reel_visitor *visitor) {
    rl_ema *self = object;
    if (!check_not_swapped(self)) return;
    reel_visit_i64(visitor, "updates", &self->updates);
    reel_visit_object(visitor, "average", rl_handle_of(self->average));
}

static const rl_class ema_class = {"moving average", destroy, list_state};

/* A new list of copies; with `widen`, in f32 for half precision. */
static rl_params *copies_of(const rl_params *params, bool widen) {
    reel_params copies = reel_params_new();
    for (int i = 0; params && i < params->list.count; i++) {
        const rl_param *param = &params->list.items[i];
        const rl_array *array = &param->tensor->array;
        reel_dtype dtype = widen && rl_is_half(array->dtype) ? REEL_F32 : array->dtype;
        reel_params_add(copies, param->name, reel_materialize(rl_copy_as(array, dtype)));
    }
    return rl_use(copies, &rl_params_class);
}

static bool check_options(const reel_ema_options *o) {
    return rl_check_share("decay", o->decay) && rl_check_share("min_decay", o->min_decay) &&
           rl_check_at_least("update_after_step", o->update_after_step, 0) &&
           rl_check_setting("warmup_power", o->warmup_power) &&
           RL_REQUIRE(o->warmup_gamma > 0, REEL_ERROR_ARGUMENT,
                      "warmup_gamma must be above 0, not %g", o->warmup_gamma);
}

reel_ema reel_ema_new_with(reel_params params, const reel_ema_options *options) {
    RL_READ_OPTIONS(reel_ema_options, o, REEL_EMA_DEFAULTS_, options);
    if (!check_options(&o) || !RL_REQUIRE(reel_params_count(params) > 0, REEL_ERROR_ARGUMENT,
                                          "a moving average needs at least one parameter"))
        return rl_invalid;
    rl_ema *self = rl_object_new(&ema_class, sizeof *self);
    if (!self) return rl_invalid;
    self->options = o;
    reel_scope scope = rl_scope_enter_plain(NULL);
    reel_params model = reel_params_matching(params, "*");
    for (int i = 0; o.buffers && i < reel_params_count(o.buffers); i++)
        reel_params_add(model, reel_params_name(o.buffers, i), reel_params_at(o.buffers, i));
    self->model = rl_hold(rl_use(model, &rl_params_class));
    self->average = rl_hold(copies_of(self->model, true));
    rl_scope_leave(scope);
    return rl_handle_of(self);
}

RL_DEFINE_DEFAULTS(reel_ema_defaults, reel_ema_options, REEL_EMA_DEFAULTS_)

static double next_decay(const rl_ema *self) {
    const reel_ema_options *o = &self->options;
    double n = (double)(self->updates - o->update_after_step);
    if (n <= 0) return 0;
    if (!o->warmup) return o->decay;
    return fmax(fmin(1 - pow(1 + n / o->warmup_gamma, -o->warmup_power), o->decay), o->min_decay);
}

/* A value that stands still is its own average exactly, even the -inf of a mask. */
static reel_tensor moved(const rl_param *average, const rl_param *followed, double decay) {
    const rl_array *like = &average->tensor->array;
    reel_scope scope = rl_scope_enter();
    reel_tensor old = rl_handle_of(average->tensor);
    reel_tensor x =
        rl_on_device(rl_copy_as(&followed->tensor->array, like->dtype), like->storage->device);
    if (decay > 0 && reel_dtype_is_float(like->dtype))
        x = reel_where(reel_eq(x, old), old, rl_add_times(old, 1 - decay, reel_sub(x, old)));
    return rl_scope_leave_returning(scope,
                                    rl_replacement_for(old, rl_stage(like, x, average->name)));
}

reel_status reel_ema_update(reel_ema ema) {
    rl_ema *self = rl_use(ema, &ema_class);
    if (!self || !check_not_swapped(self)) return reel_error_status();
    RL_SPAN(RL_SPAN_OPTIMIZER, "ema_update");
    const rl_param *averages = self->average->list.items;
    int count = self->model->list.count;
    reel_scope scope = rl_scope_enter_plain(NULL);
    reel_tensor *next = rl_calloc((size_t)count, sizeof(reel_tensor));
    for (int i = 0; next && i < count; i++)
        next[i] = moved(&averages[i], &self->model->list.items[i], next_decay(self));
    for (int i = 0; next && i < count; i++) rl_replace(rl_handle_of(averages[i].tensor), next[i]);
    if (reel_ok()) self->updates++;
    free(next);
    return rl_scope_leave(scope);
}

reel_status reel_ema_swap(reel_ema ema) {
    rl_ema *self = rl_use(ema, &ema_class);
    if (!self) return reel_error_status();
    reel_scope scope = rl_scope_enter_plain(NULL);
    rl_params *own = self->set_aside ? NULL : copies_of(self->model, false);
    reel_params values = rl_handle_of(self->set_aside ? self->set_aside : self->average);
    if (reel_params_assign(rl_handle_of(self->model), values) == REEL_OK) {
        rl_drop(self->set_aside);
        self->set_aside = rl_hold(own);
    }
    return rl_scope_leave(scope);
}

reel_params reel_ema_average(reel_ema ema) {
    const rl_ema *self = rl_lookup(ema, &ema_class);
    return self && self->average ? self->average->object.handle : rl_invalid;
}
