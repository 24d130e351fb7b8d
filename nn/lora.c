/* Adding LoRA adapters to a model, and listing them as state. */
#include "nn/lora.h"

#include "base/checks.h"
#include "nn/layer.h"

enum { LONGEST_NAME = 32 };

static void add_factor(const rl_target *target, char letter, reel_tensor factor) {
    const char *projection = target->projection->name;
    char name[LONGEST_NAME];
    snprintf(name, sizeof name, "%s%slora_%c", projection ? projection : "", projection ? "_" : "",
             letter);
    reel_add_parameter(rl_handle_of(target->module), name, factor);
}

/* As in PEFT, it is f32 even over a half-precision weight. */
static reel_dtype adapter_dtype(const rl_projection *base) {
    reel_tensor plain = rl_is_packed(base) ? base->bias : base->weight;
    return plain && reel_dtype_of(plain) == REEL_F64 ? REEL_F64 : REEL_F32;
}

void rl_attach_adapter(const rl_target *target, int64_t rank, double alpha, double dropout) {
    rl_projection *base = target->projection;
    if (!reel_ok()) return;
    reel_scope scope = rl_scope_enter_plain(rl_array_of(base->weight)->storage->device);
    base->adapter =
        (rl_adapter){reel_zeros(REEL_SHAPE(rank, base->in_features), adapter_dtype(base)),
                     reel_zeros(REEL_SHAPE(reel_size(base->weight, 0), rank), adapter_dtype(base)),
                     alpha, dropout};
    add_factor(target, 'A', base->adapter.down);
    add_factor(target, 'B', base->adapter.up);
    rl_scope_leave(scope);
}

void rl_remove_adapter(const rl_target *target) {
    rl_adapter *adapter = &target->projection->adapter;
    rl_remove_member(target->module, adapter->down);
    rl_remove_member(target->module, adapter->up);
    *adapter = (rl_adapter){0};
}

typedef void (*factor_sink)(void *context, const char *path, reel_tensor factor);

static void each_factor(const rl_target *target, factor_sink take, void *context) {
    const reel_tensor factors[] = {target->projection->adapter.down,
                                   target->projection->adapter.up};
    for (int i = 0; i < RL_COUNT(factors) && factors[i]; i++) {
        char *path = rl_format("%slora_%c", target->prefix, 'A' + i);
        take(context, path, factors[i]);
        free(path);
    }
}

static void add_to_list(void *list, const char *path, reel_tensor factor) {
    reel_params_add(list, path, factor);
}

reel_params rl_finish_adapting(reel_module model, const rl_targets *targets) {
    reel_params adapters = reel_params_new();
    for (int i = 0; i < targets->count; i++) each_factor(&targets->items[i], add_to_list, adapters);
    reel_scope scope = rl_scope_enter();
    reel_freeze(reel_parameters(model));
    reel_unfreeze(adapters);
    if (rl_scope_leave(scope) == REEL_OK) return adapters;
    for (int i = 0; i < targets->count; i++)
        if (targets->items[i].is_chosen) rl_remove_adapter(&targets->items[i]);
    return rl_invalid;
}

static bool check_options(const reel_lora_options *options) {
    return RL_REQUIRE(options->rank > 0, REEL_ERROR_ARGUMENT,
                      "the rank must be positive, not %" PRId64, options->rank) &&
           RL_REQUIRE(options->alpha > 0 && isfinite(options->alpha), REEL_ERROR_ARGUMENT,
                      "alpha must be positive and finite, not %g", options->alpha) &&
           rl_check_below_1("dropout", options->dropout);
}

static bool check_unadapted(const rl_targets *targets) {
    for (int i = 0; i < targets->count; i++)
        if (targets->items[i].is_chosen && targets->items[i].projection->adapter.down)
            reel_fail(REEL_ERROR_ARGUMENT, "\"%s\" has an adapter already: merge it, or exclude it",
                      targets->items[i].path);
    return reel_ok();
}

/* A starts as a Linear's weight does. */
static void adapt(const rl_target *target, const reel_lora_options *options) {
    rl_attach_adapter(target, options->rank, options->alpha, options->dropout);
    double bound = 1 / sqrt((double)RL_MAX(target->projection->in_features, 1));
    if (reel_ok()) reel_init_uniform(target->projection->adapter.down, -bound, bound);
}

reel_params reel_add_lora_with(reel_module model, const reel_lora_options *options) {
    RL_READ_OPTIONS(reel_lora_options, chosen, REEL_LORA_DEFAULTS_, options);
    rl_frame frame;
    rl_frame_enter(&frame, RL_FRAME_OP, "add_lora");
    reel_params adapters = rl_invalid;
    rl_targets targets;
    if (rl_find_targets(model, &targets) && check_options(&chosen) &&
        rl_choose_targets(&targets, chosen.include, chosen.exclude) && check_unadapted(&targets)) {
        for (int i = 0; i < targets.count; i++)
            if (targets.items[i].is_chosen) adapt(&targets.items[i], &chosen);
        adapters = rl_finish_adapting(model, &targets);
    }
    rl_targets_free(&targets);
    rl_frame_leave(&frame);
    return adapters;
}

RL_DEFINE_DEFAULTS(reel_lora_defaults, reel_lora_options, REEL_LORA_DEFAULTS_)

static void visit_factor(void *visitor, const char *path, reel_tensor factor) {
    reel_visit_tensor(visitor, path, factor);
}

int rl_list_adapters(reel_module model, reel_visitor *visitor, bool with_tensors) {
    int count = 0;
    rl_targets targets;
    rl_find_targets(model, &targets);
    for (int i = 0; i < targets.count && reel_ok(); i++) {
        const rl_target *target = &targets.items[i];
        if (!target->projection->adapter.down) continue;
        if (with_tensors) each_factor(target, visit_factor, visitor);
        char *path = rl_format("%slora_alpha", target->prefix);
        reel_visit_f64(visitor, path, &target->projection->adapter.alpha);
        free(path);
        count++;
    }
    rl_targets_free(&targets);
    return count;
}

typedef struct adapter_state {
    rl_object object;
    rl_module *model;
} adapter_state;

static void release_model(void *self) { rl_drop(((adapter_state *)self)->model); }

static void list_state(void *self, reel_visitor *visitor) {
    if (rl_list_adapters(rl_handle_of(((adapter_state *)self)->model), visitor, true) == 0)
        reel_fail(REEL_ERROR_ARGUMENT,
                  "the model has no adapters: none were added, or they have been merged");
}

static const rl_class adapter_state_class = {"set of adapters", release_model, list_state};

reel_stateful reel_lora_state(reel_module model) {
    rl_module *root = rl_module_use(model);
    adapter_state *self = rl_object_new(&adapter_state_class, sizeof *self);
    if (self) self->model = rl_hold(root);
    return rl_handle_of(self);
}
