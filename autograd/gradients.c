/* The two ways to ask for gradients: gathered in the leaves, or handed back. */
#include "autograd/backward.h"
#include "autograd/pass.h"
#include "base/options.h"

#include <inttypes.h>

static bool check_followed(const rl_tensor *loss) {
    return RL_REQUIRE(
        rl_tensor_requires_grad(loss), REEL_ERROR_GRADIENT,
        "backward: the loss requires no gradient. Was it made under reel_no_grad, or from "
        "frozen parameters alone?");
}

reel_status rl_backward(reel_tensor loss, const reel_backward_options *options, double loss_scale) {
    static _Atomic uint64_t last_pass;
    RL_READ_OPTIONS(reel_backward_options, chosen, REEL_BACKWARD_DEFAULTS_, options);
    const rl_tensor *tensor = rl_tensor_use(loss);
    if (!tensor || !check_followed(tensor) ||
        !RL_REQUIRE(
            !rl_settings_now()->rehearsing, REEL_ERROR_GRADIENT,
            "the loss function of a trial run must return the loss, and not run backward") ||
        !RL_REQUIRE(chosen.count >= REEL_UNCOUNTED, REEL_ERROR_ARGUMENT,
                    "backward: .count is negative: %" PRId64, chosen.count))
        return reel_error_status();
    rl_pass pass = {.wanted.only = chosen.only,
                    .weighting = {++last_pass, loss_scale, chosen.count},
                    .retain_graph = chosen.retain_graph};
    rl_run_pass(&pass, tensor, chosen.gradient);
    return reel_error_status();
}

reel_status reel_backward_with(reel_tensor loss, const reel_backward_options *options) {
    return rl_backward(loss, options, 1);
}

RL_DEFINE_DEFAULTS(reel_backward_defaults, reel_backward_options, REEL_BACKWARD_DEFAULTS_)

static bool check_wanted(const reel_tensor *x, int count, const reel_tensor *results) {
    if (!RL_REQUIRE(x && results && count > 0, REEL_ERROR_ARGUMENT,
                    "gradients: give at least one tensor, and a place for the results"))
        return false;
    for (int i = 0; i < count && rl_tensor_use(x[i]); i++)
        if (!reel_requires_grad(x[i]))
            reel_fail(
                REEL_ERROR_GRADIENT,
                "gradients: tensor %d requires none: call reel_set_requires_grad before using it",
                i);
    return reel_ok();
}

/* A copy, since a rule may pass on the very memory that it was given. It takes over `found`. */
static reel_tensor hand_back(rl_tensor *found, int index, const reel_gradients_options *options) {
    if (!found && !options->allow_unused)
        reel_fail(
            REEL_ERROR_GRADIENT,
            "gradients: the result does not depend on tensor %d: set .allow_unused to get NULL",
            index);
    reel_scope scope = rl_scope_enter_plain(NULL);
    if (reel_ok() && options->create_graph) reel_enable_grad();
    reel_tensor result =
        rl_scope_leave_returning(scope, found ? rl_copy(rl_handle_of(found)) : NULL);
    rl_drop(found);
    return result;
}

reel_status reel_gradients_with(reel_tensor y, const reel_tensor *x, int count,
                                reel_tensor *results, const reel_gradients_options *options) {
    RL_READ_OPTIONS(reel_gradients_options, chosen, REEL_NO_DEFAULTS_, options);
    const rl_tensor *from = rl_tensor_use(y);
    bool valid =
        from && check_wanted(x, count, results) && (chosen.allow_unused || check_followed(from));
    rl_pass pass = {{x, count},
                    valid ? rl_calloc((size_t)count, sizeof(rl_tensor *)) : NULL,
                    {.loss_scale = 1, .count = REEL_UNCOUNTED},
                    chosen.retain_graph || chosen.create_graph,
                    chosen.create_graph};
    if (pass.results && rl_tensor_requires_grad(from)) rl_run_pass(&pass, from, chosen.gradient);
    for (int i = 0; pass.results && i < count; i++)
        results[i] = hand_back(pass.results[i], i, &chosen);
    for (int i = 0; results && i < count && !reel_ok(); i++) results[i] = rl_invalid;
    free(pass.results);
    return reel_error_status();
}

reel_tensor reel_gradient_with(reel_tensor y, reel_tensor x,
                               const reel_gradients_options *options) {
    reel_tensor result = rl_invalid;
    reel_gradients_with(y, &x, 1, &result, options);
    return result;
}

RL_DEFINE_DEFAULTS(reel_gradients_defaults, reel_gradients_options, REEL_NO_DEFAULTS_)

/* Each input gets a node of its own, since one may be another's ancestor, or the same tensor. */
void rl_differentiate(reel_op_call *call, reel_tensor (*value)(const reel_op_call *call)) {
    reel_tensor in[REEL_OP_MAX_INPUTS], wanted[REEL_OP_MAX_INPUTS], found[REEL_OP_MAX_INPUTS] = {0};
    int count = 0;
    for (int i = 0; i < call->inputs; i++) {
        in[i] = call->needs_grad[i] ? rl_copy(call->in[i]) : call->in[i];
        if (call->needs_grad[i]) wanted[count++] = in[i];
    }
    reel_op_call again = *call;
    again.in = in;
    reel_gradients(value(&again), wanted, count, found, .gradient = call->grad_out[0],
                   .create_graph = true);
    for (int i = call->inputs - 1; i >= 0; i--)
        if (call->needs_grad[i]) call->grad_in[i] = found[--count];
}
