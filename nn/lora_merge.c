/* Folding adapters into their weights. */
#include "autograd/finite.h"
#include "autograd/leaf.h"
#include "autograd/ops/op.h"
#include "autograd/ops/tensor/quantized.h"
#include "nn/lora.h"

static bool check_untied(const rl_targets *targets, const rl_target *target) {
    const rl_target *other = rl_target_sharing(targets, target, false);
    return RL_REQUIRE(!target->tied_to && !other, REEL_ERROR_ARGUMENT,
                      "%sweight is tied to %s, which its adapter must not change", target->prefix,
                      target->tied_to ? target->tied_to : other->path);
}

/* W + alpha / rank * B A, in f32 or f64. */
static reel_tensor sum_of(const rl_projection *base) {
    const rl_adapter *adapter = &base->adapter;
    reel_tensor change = reel_matmul(rl_widen(adapter->up), rl_widen(adapter->down));
    reel_tensor weight = rl_is_packed(base)
                             ? reel_dequantize(base->weight, base->in_features, REEL_F32)
                             : base->weight;
    return reel_fma(change, reel_scalar(adapter->alpha / (double)reel_size(adapter->down, 0)),
                    weight);
}

static reel_tensor plain_replacement(reel_tensor weight, reel_tensor sum, const char *name) {
    sum = rl_replacement_for(weight, rl_in_dtype(sum, reel_dtype_of(weight)));
    RL_REQUIRE(rl_all_finite(sum), REEL_ERROR_NUMERIC, "%s is not finite", name);
    return sum;
}

static reel_tensor merged(const rl_target *target, reel_dtype format) {
    const rl_projection *base = target->projection;
    char *name = rl_format("%sweight with its adapter", target->prefix);
    reel_scope scope = rl_scope_enter_plain(NULL);
    rl_settings_now()->units.tf32 = false;
    reel_tensor result = rl_is_packed(base) ? rl_quantize(sum_of(base), format, name)
                                            : plain_replacement(base->weight, sum_of(base), name);
    free(name);
    return rl_scope_leave_returning(scope, result);
}

/* Every new weight is made before any old one is replaced. */
static void merge_targets(const rl_targets *targets, reel_dtype format) {
    reel_tensor *fresh = rl_calloc((size_t)targets->count, sizeof(reel_tensor));
    bool any = false;
    for (int i = 0; fresh && i < targets->count; i++) {
        const rl_target *target = &targets->items[i];
        if (target->projection->adapter.down && check_untied(targets, target))
            fresh[i] = merged(target, format);
        any |= fresh[i] != NULL;
    }
    RL_REQUIRE(any, REEL_ERROR_ARGUMENT, "the model has no adapters");
    for (int i = 0; fresh && i < targets->count && reel_ok(); i++) {
        if (!fresh[i]) continue;
        rl_replace(targets->items[i].projection->weight, fresh[i]);
        rl_remove_adapter(&targets->items[i]);
    }
    free(fresh);
}

reel_status reel_merge_lora_with(reel_module model, const reel_merge_lora_options *options) {
    RL_READ_OPTIONS(reel_merge_lora_options, chosen, REEL_MERGE_LORA_DEFAULTS_, options);
    rl_frame frame;
    rl_frame_enter(&frame, RL_FRAME_OP, "merge_lora");
    reel_scope scope = rl_scope_enter();
    rl_targets targets;
    if (rl_find_targets(model, &targets) && rl_check_packed_format(chosen.format))
        merge_targets(&targets, chosen.format);
    rl_targets_free(&targets);
    rl_scope_leave(scope);
    rl_frame_leave(&frame);
    return reel_error_status();
}

RL_DEFINE_DEFAULTS(reel_merge_lora_defaults, reel_merge_lora_options, REEL_MERGE_LORA_DEFAULTS_)
