/* Running a model with no loss. The sum of output * gradient stands in for one, since that gives
 * each output this very gradient. */
#include "diff/live/side.h"
#include "diff/record/tracer.h"

#include <inttypes.h>
#include <reel/ops.h>
#include <reel/random.h>

/* `loss` may be NULL. */
static reel_tensor add_term(reel_tensor loss, reel_tensor output, reel_tensor gradient) {
    reel_dtype wide = rl_compute_dtype(reel_dtype_of(output));
    gradient = reel_to_device(reel_cast(gradient, wide), reel_device_of(output));
    reel_tensor term =
        reel_sum(reel_mul(reel_cast(output, wide), reel_reshape(gradient, reel_shape_of(output))),
                 REEL_ALL_AXES, false);
    return loss ? reel_add(loss, term) : term;
}

static reel_tensor as_input(reel_tensor value, bool needs_gradient) {
    reel_tensor x = reel_detach(reel_to_device(reel_detach(value), reel_default_device()));
    return reel_set_requires_grad(x, needs_gradient && reel_dtype_is_float(reel_dtype_of(x)));
}

static int output_count(reel_module model) {
    const rl_module *module = rl_module_use(model);
    return module ? module->options.outputs : 1;
}

void rl_side_probe(const rl_side *side, int64_t step) {
    reel_tensor x = as_input(side->options->input, true), out[REEL_OP_MAX_OUTPUTS], loss = NULL;
    int outputs = output_count(side->model);
    reel_forward_many(side->model, &x, 1, out, outputs);
    reel_use_rng(reel_rng_new(~(side->options->seed + (uint64_t)step)));
    for (int i = 0; i < outputs && reel_ok(); i++)
        if (reel_requires_grad(out[i]))
            loss = add_term(loss, out[i],
                            reel_normal(reel_shape_of(out[i]), 0,
                                        1 / sqrt((double)RL_MAX(reel_numel(out[i]), 1)), REEL_F32));
    if (loss) rl_side_backward(side, loss);
}

typedef struct call_results {
    reel_tensor out[REEL_OP_MAX_OUTPUTS];
} call_results;

typedef struct replay {
    const rl_side *side;
    const rl_trace *reference;
    RL_LIST(call_results) calls;
    reel_tensor loss; /* of the pass that is being gathered; NULL if there is none */
    bool keeps_graph; /* a later pass goes through one of its calls again */
} replay;

static const rl_trace_entry *of_model(const replay *self, rl_role role, int call, int index) {
    rl_phase phase = role <= RL_ROLE_OUTPUT ? RL_FORWARD : RL_BACKWARD;
    return rl_trace_find(self->reference,
                         &(rl_trace_entry){phase, role, "", rl_index_name(index), call});
}

static void replay_call(replay *self, bool in_eval) {
    reel_tensor in[REEL_OP_MAX_INPUTS] = {0};
    call_results made = {0};
    int call = self->calls.count, inputs = 0, outputs = output_count(self->side->model);
    bool is_followed = false;
    reel_scope scope = rl_scope_enter();
    for (int i = 0; i < REEL_OP_MAX_INPUTS; i++) {
        const rl_trace_entry *input = of_model(self, RL_ROLE_INPUT, call, i);
        is_followed |= of_model(self, RL_ROLE_OUTPUT_GRAD, call, i) != NULL;
        if (!input) continue;
        in[i] = as_input(rl_trace_value(self->reference, input),
                         of_model(self, RL_ROLE_INPUT_GRAD, call, i));
        inputs = i + 1;
    }
    if (!is_followed) reel_no_grad();
    if (in_eval) reel_eval_in_scope(self->side->model);
    reel_forward_many(self->side->model, in, inputs, made.out, outputs);
    rl_scope_leave_with(scope, made.out, outputs);
    (void)RL_PUSH(self->calls, made);
}

static void gather_gradient(replay *self, const rl_trace_entry *entry) {
    long index = strtol(entry->name, NULL, 10);
    if (!self->calls.items || entry->call >= self->calls.count || index < 0 ||
        index >= output_count(self->side->model))
        return;
    reel_tensor output = self->calls.items[entry->call].out[index];
    /* With another size, the comparison names the output. */
    if (!reel_ok() || !reel_requires_grad(output) || reel_numel(output) != rl_numel(&entry->shape))
        return;
    self->loss = add_term(self->loss, output, rl_trace_value(self->reference, entry));
    rl_trace_entry next = *entry;
    next.pass++;
    self->keeps_graph |= rl_trace_find(self->reference, &next) != NULL;
}

static void finish_pass(replay *self) {
    reel_amp amp = self->side->amp;
    if (self->loss && amp) reel_amp_backward(amp, self->loss, .retain_graph = self->keeps_graph);
    if (self->loss && !amp) reel_backward(self->loss, .retain_graph = self->keeps_graph);
    self->loss = NULL;
    self->keeps_graph = false;
}

/* One pass may go through several calls. It has met them all once a parameter's gradient is whole.
 */
void rl_side_replay(const rl_side *side, const rl_trace *reference) {
    replay self = {side, reference};
    for (int i = 0; i < reference->entries.count && reel_ok(); i++) {
        const rl_trace_entry *entry = &reference->entries.items[i];
        if (entry->phase != RL_BACKWARD || entry->role == RL_ROLE_PARAMETER_GRAD)
            finish_pass(&self);
        if (*entry->module) continue;
        if (entry->role == RL_ROLE_INPUT && entry->call == self.calls.count)
            replay_call(&self, entry->in_eval);
        if (entry->role == RL_ROLE_OUTPUT_GRAD) gather_gradient(&self, entry);
    }
    finish_pass(&self);
    if (self.calls.count == 0)
        reel_fail(REEL_ERROR_ARGUMENT,
                  "step %" PRId64
                  " of the reference has no input of the model itself to replay: give .loss",
                  reference->step);
    free(self.calls.items);
}
