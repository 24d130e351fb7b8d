/* Making a configuration: its checks and its automatic choices. */
#include "amp/amp.h"

#include "base/options.h"
#include "nn/module.h"

#include <float.h>
#include <inttypes.h>

enum { LARGEST_TILE = 1024 };

static void destroy(void *object) {
    rl_amp *self = object;
    rl_free_places(self);
    rl_clear_paths(&self->trace);
    pthread_mutex_destroy(&self->trace.lock);
    rl_fp8_free(&self->fp8);
    rl_drop(self->policy);
}

static void list_state(void *object, reel_visitor *visitor) {
    rl_amp *self = object;
    reel_visit_f64(visitor, "scale", &self->scale);
    reel_visit_i64(visitor, "good_steps", &self->good_steps);
    reel_visit_i64(visitor, "skipped", &self->skipped);
    rl_fp8_list_state(&self->fp8, visitor);
}

const rl_class rl_amp_class = {"mixed-precision setting", destroy, list_state};

static bool check_scaling(const reel_amp_options *o) {
    return RL_REQUIRE((unsigned)o->scaling <= REEL_SCALING_DYNAMIC, REEL_ERROR_ARGUMENT,
                      "the scaling %d is not a reel_scaling", (int)o->scaling) &&
           RL_REQUIRE(
               o->min_scale > 0 && o->init_scale >= o->min_scale && o->init_scale <= FLT_MAX,
               REEL_ERROR_ARGUMENT,
               "init_scale (%g) must be finite and at least min_scale (%g), which must be above 0",
               o->init_scale, o->min_scale) &&
           RL_REQUIRE(
               o->growth_factor >= 1 && o->backoff_factor > 0 && o->backoff_factor < 1,
               REEL_ERROR_ARGUMENT,
               "growth_factor (%g) must be at least 1, and backoff_factor (%g) between 0 and 1",
               o->growth_factor, o->backoff_factor) &&
           RL_REQUIRE(o->growth_interval > 0 && o->max_skips >= 0, REEL_ERROR_ARGUMENT,
                      "growth_interval (%" PRId64 ") must be above 0, and max_skips (%" PRId64
                      ") at least 0",
                      o->growth_interval, o->max_skips);
}

static bool check_sizes(const reel_amp_options *o) {
    reel_amp_tile t = o->tile;
    return RL_REQUIRE(RL_MIN(t.m, RL_MIN(t.n, t.k)) >= 0 &&
                          RL_MAX(t.m, RL_MAX(t.n, t.k)) <= LARGEST_TILE,
                      REEL_ERROR_ARGUMENT, "a tile's sides are from 0 to %d, not %d, %d and %d",
                      LARGEST_TILE, t.m, t.n, t.k) &&
           RL_REQUIRE(o->min_size >= 0, REEL_ERROR_ARGUMENT,
                      "min_size must be at least 0, not %" PRId64, o->min_size);
}

/* For .dtype, and for each override. */
static bool check_usable(const reel_amp_options *o, reel_dtype format, reel_device device) {
    const char *name = rl_format_name(format);
    reel_support support = reel_device_support(device, format);
    return RL_REQUIRE(support.level != REEL_UNSUPPORTED, REEL_ERROR_DEVICE,
                      "%s cannot multiply in %s: %s", reel_device_name(device), name,
                      support.why) &&
           RL_REQUIRE(o->model || !rl_is_for_linears(format), REEL_ERROR_ARGUMENT,
                      "%s is for a model's linear layers, so it needs .model", name) &&
           RL_REQUIRE(o->autocast || (format != REEL_F64 && format != REEL_F8_E4M3),
                      REEL_ERROR_ARGUMENT,
                      "%s casts the inputs of products, which .autocast = false forbids", name);
}

static bool check_combination(const reel_amp_options *o, bool has_overrides) {
    return RL_REQUIRE(o->autocast || !has_overrides, REEL_ERROR_ARGUMENT,
                      "a policy's overrides are casts, which .autocast = false forbids") &&
           RL_REQUIRE(o->autocast || o->min_size == 0 || o->dtype == REEL_TF32, REEL_ERROR_ARGUMENT,
                      "min_size chooses what to cast, which .autocast = false forbids") &&
           RL_REQUIRE(o->master_weights || o->dtype == REEL_BF16, REEL_ERROR_DTYPE,
                      "only bf16 trains without master weights, not %s",
                      rl_format_name(o->dtype)) &&
           RL_REQUIRE(o->master_weights || o->model, REEL_ERROR_ARGUMENT,
                      ".master_weights = false makes a model's weights bf16, so it needs .model");
}

/* What `.enabled = false` stands for. */
static void switch_off(reel_amp_options *o) {
    o->dtype = REEL_F32;
    o->policy = NULL;
    o->tile = (reel_amp_tile){1, 1, 1};
    o->min_size = 0;
    o->master_weights = true;
    o->scaling = REEL_SCALING_OFF;
}

static rl_policy *copy_of(reel_policy policy) {
    int count = policy ? reel_policy_count(policy) : 0;
    rl_policy *copy = count > 0 ? rl_use(reel_policy_new(), &rl_policy_class) : NULL;
    for (int i = 0; i < count; i++) rl_policy_set(copy, reel_policy_at(policy, i));
    return rl_hold(copy);
}

static void settle_options(rl_amp *self) {
    reel_amp_options *o = &self->options;
    if (!o->enabled) switch_off(o);
    reel_device device = rl_module_device(o->model, reel_default_device());
    if (o->dtype == REEL_AUTO)
        o->dtype = o->master_weights ? reel_best_precision(device) : REEL_BF16;
    self->policy = copy_of(o->policy);
    if (!check_combination(o, self->policy) || !check_usable(o, o->dtype, device)) return;
    bool uses_f16 = o->dtype == REEL_F16;
    for (int i = 0; self->policy && i < self->policy->overrides.count; i++) {
        reel_dtype format = self->policy->overrides.items[i].dtype;
        uses_f16 |= check_usable(o, format, device) && format == REEL_F16;
    }
    if (o->scaling == REEL_SCALING_AUTO)
        o->scaling = uses_f16 ? REEL_SCALING_DYNAMIC : REEL_SCALING_OFF;
}

/* The model changes last, when all else has passed. */
static void set_up(rl_amp *self) {
    reel_scope scope = rl_scope_enter_plain(NULL);
    settle_options(self);
    if (reel_ok()) rl_find_places(self, self->options.model);
    if (reel_ok()) rl_start_planning(self);
    if (reel_ok()) rl_fp8_start(self);
    if (reel_ok() && self->options.model) rl_prepare_model(self, self->options.model);
    self->options.model = NULL;
    self->options.policy = NULL;
    rl_scope_leave(scope);
}

reel_amp reel_amp_new_with(const reel_amp_options *options) {
    RL_READ_OPTIONS(reel_amp_options, chosen, REEL_AMP_DEFAULTS_, options);
    bool sound = (chosen.dtype == REEL_AUTO || rl_check_format(chosen.dtype)) &&
                 check_scaling(&chosen) && check_sizes(&chosen);
    rl_amp *self = sound ? rl_object_new(&rl_amp_class, sizeof *self) : NULL;
    if (!self) return rl_invalid;
    pthread_mutex_init(&self->trace.lock, NULL);
    self->options = chosen;
    self->scale = chosen.init_scale;
    set_up(self);
    return rl_handle_of(self);
}

RL_DEFINE_DEFAULTS(reel_amp_defaults, reel_amp_options, REEL_AMP_DEFAULTS_)

void reel_autocast(reel_amp amp) {
    rl_amp *self = amp ? rl_use(amp, &rl_amp_class) : NULL;
    if (amp && !(self && rl_scope_hold(self))) return;
    rl_settings *now = rl_settings_now();
    if (self && now->autocast == &self->hooks) return;
    now->autocast = self ? &self->hooks : NULL;
    now->place = self ? RL_MAX(rl_index_find(&self->place_of, reel_running_module()), 0) : 0;
}

reel_dtype reel_amp_dtype(reel_amp amp) {
    const rl_amp *self = rl_lookup(amp, &rl_amp_class);
    return self ? self->options.dtype : REEL_F32;
}
