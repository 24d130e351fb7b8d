/* Quantizing a model's linears in place, and making them plain again. */
#include "autograd/ops/tensor/quantized.h"
#include "autograd/leaf.h"
#include "nn/layer.h"
#include "nn/targets.h"

/* After the weight has changed its form: a packed one is a buffer, and a plain one a parameter. */
static void reclassify(const rl_target *target) {
    const rl_projection *projection = target->projection;
    bool packed = rl_is_packed(projection);
    for (int i = 0; i < target->module->members.count; i++) {
        rl_member *member = &target->module->members.items[i];
        if (member->object->handle != projection->weight) continue;
        member->kind = packed ? RL_BUFFER : RL_PARAMETER;
        member->packed_columns = packed ? projection->in_features : 0;
    }
}

static void check_target(const rl_targets *targets, const rl_target *target, reel_dtype format) {
    reel_tensor weight = target->projection->weight;
    const rl_target *plain = rl_target_sharing(targets, target, false);
    char *name = rl_format("%sweight", target->prefix);
    if (!name) return;
    if (rl_is_packed(target->projection))
        RL_REQUIRE(rl_packed_format(weight) == format, REEL_ERROR_DTYPE,
                   "%s is %s already: load the original weights to make it %s", name,
                   reel_dtype_name(rl_packed_format(weight)), reel_dtype_name(format));
    else if (target->tied_to || plain)
        reel_fail(REEL_ERROR_ARGUMENT, "%s is tied to %s, which stays plain: exclude \"%s\"", name,
                  target->tied_to ? target->tied_to : plain->path, target->path);
    else
        rl_check_quantizable(weight, name);
    free(name);
}

static bool keep_only_frozen(rl_targets *targets) {
    bool any = false;
    for (int i = 0; i < targets->count; i++) {
        rl_target *target = &targets->items[i];
        target->is_chosen &= !reel_requires_grad(target->projection->weight);
        any |= target->is_chosen;
    }
    return RL_REQUIRE(any, REEL_ERROR_ARGUMENT,
                      "only frozen weights can be quantized, and no linear has one: call "
                      "reel_freeze or reel_add_lora first");
}

static void quantize_target(const rl_target *target, reel_dtype format) {
    reel_tensor weight = target->projection->weight;
    reel_scope scope = rl_scope_enter();
    if (!rl_is_packed(target->projection)) rl_replace(weight, reel_quantize(weight, format));
    rl_scope_leave(scope);
    reclassify(target);
}

void rl_check_chosen_quantizable(const rl_targets *targets, reel_dtype format) {
    for (int i = 0; i < targets->count && reel_ok(); i++)
        if (targets->items[i].is_chosen) check_target(targets, &targets->items[i], format);
}

void rl_quantize_chosen(const rl_targets *targets, reel_dtype format) {
    for (int i = 0; i < targets->count; i++)
        if (targets->items[i].is_chosen) quantize_target(&targets->items[i], format);
}

static void quantize_targets(rl_targets *targets, const reel_quantize_options *options) {
    if (!rl_check_packed_format(options->format) ||
        !rl_choose_targets(targets, options->include, options->exclude) ||
        (options->frozen_only && !keep_only_frozen(targets)))
        return;
    rl_check_chosen_quantizable(targets, options->format);
    rl_quantize_chosen(targets, options->format);
}

reel_status reel_quantize_linears_with(reel_module model, const reel_quantize_options *options) {
    RL_READ_OPTIONS(reel_quantize_options, chosen, REEL_QUANTIZE_DEFAULTS_, options);
    rl_frame frame;
    rl_frame_enter(&frame, RL_FRAME_OP, "quantize_linears");
    rl_targets targets;
    if (rl_find_targets(model, &targets)) quantize_targets(&targets, &chosen);
    rl_targets_free(&targets);
    rl_frame_leave(&frame);
    return reel_error_status();
}

RL_DEFINE_DEFAULTS(reel_quantize_defaults, reel_quantize_options, REEL_QUANTIZE_DEFAULTS_)

/* Every plain weight is made before any packed one is replaced. A tied one is made once. */
static void dequantize_targets(rl_targets *targets, reel_dtype dtype) {
    reel_tensor *plain = rl_calloc((size_t)targets->count, sizeof(reel_tensor));
    for (int i = 0; plain && i < targets->count; i++) {
        rl_target *target = &targets->items[i];
        const rl_projection *projection = target->projection;
        target->is_chosen = rl_is_packed(projection) && !rl_target_sharing(targets, target, true);
        if (target->is_chosen)
            plain[i] = reel_set_requires_grad(
                reel_dequantize(projection->weight, projection->in_features, dtype), false);
    }
    for (int i = 0; plain && i < targets->count && reel_ok(); i++) {
        if (plain[i]) rl_replace(targets->items[i].projection->weight, plain[i]);
        reclassify(&targets->items[i]);
    }
    free(plain);
}

reel_status reel_dequantize_linears(reel_module model, reel_dtype dtype) {
    reel_scope scope = rl_scope_enter_plain(NULL);
    rl_targets targets;
    if (rl_find_targets(model, &targets)) dequantize_targets(&targets, dtype);
    rl_targets_free(&targets);
    return rl_scope_leave(scope);
}

/* A Linear over a view of the given weight, so that the caller's tensor stays as it is. */
reel_module reel_nn_quantized_linear_with(int64_t in_features, int64_t out_features,
                                          const reel_nn_quantized_linear_options *options) {
    RL_READ_OPTIONS(reel_nn_quantized_linear_options, chosen, REEL_NN_QUANTIZED_LINEAR_DEFAULTS_,
                    options);
    reel_scope scope = reel_scope_open();
    reel_module module =
        reel_nn_linear(in_features, out_features, .bias = chosen.bias,
                       .weight = chosen.weight ? reel_detach(chosen.weight) : NULL);
    reel_quantize_linears(module, .format = chosen.format);
    reel_scope_return_object(scope, module);
    return reel_ok() ? module : rl_invalid;
}

RL_DEFINE_DEFAULTS(reel_nn_quantized_linear_defaults, reel_nn_quantized_linear_options,
                   REEL_NN_QUANTIZED_LINEAR_DEFAULTS_)
