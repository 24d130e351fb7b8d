#include "nn/unroll.h"

#include "nn/repeated_linear.h"

/* The least of the lengths, which are all checked. */
static int64_t shortest_of(reel_tensor lengths, int64_t steps) {
    int64_t count = reel_numel(lengths), shortest = steps;
    int64_t *values = rl_calloc((size_t)count, sizeof *values);
    if (values) reel_copy_out(lengths, values, REEL_I64, NULL);
    for (int64_t i = 0; values && i < count; i++)
        if (RL_REQUIRE(values[i] >= 0 && values[i] <= steps, REEL_ERROR_ARGUMENT,
                       "lengths[%" PRId64 "] is %" PRId64 ", but the input has %" PRId64 " steps",
                       i, values[i], steps))
            shortest = RL_MIN(shortest, values[i]);
    free(values);
    return shortest;
}

rl_sequence_ends rl_sequence_ends_for(reel_tensor x, reel_tensor lengths) {
    int64_t steps = reel_size(x, 0);
    rl_sequence_ends ends = {NULL, steps};
    if (!lengths || !rl_check_vector(lengths, reel_size(x, 1), "lengths")) return ends;
    if (rl_check_integers(lengths, "lengths")) ends.shortest = shortest_of(lengths, steps);
    if (ends.shortest == steps) return ends;
    reel_scope scope = reel_scope_open();
    reel_use_device(reel_device_of(x));
    reel_tensor time = reel_reshape(reel_arange(steps, REEL_I64), REEL_SHAPE(steps, 1, 1));
    reel_tensor limits = reel_unsqueeze(reel_to_device(lengths, reel_device_of(x)), 1);
    ends.within = reel_scope_return(scope, reel_lt(time, limits));
    return ends;
}

reel_tensor rl_without_padding(const rl_sequence_ends *ends, reel_tensor x) {
    return ends->within ? reel_where(ends->within, x, reel_integer(0)) : x;
}

typedef struct loop {
    const rl_cell *cell;
    const rl_sequence_ends *ends;
    rl_repeated_linear hidden, projection;
} loop;

/* In its padding a sequence keeps its state. So going forward it ends with the state of its last
 * real step, and in reverse it reaches that step with its initial state. */
static void advance(const loop *self, int t, reel_tensor from_x, reel_tensor *state) {
    const rl_cell *cell = self->cell;
    reel_tensor next[RL_MAX_STATES] = {state[RL_H], state[RL_C]};
    reel_tensor from_h = rl_repeated_linear_at(&self->hidden, t, state[RL_H]);
    cell->kind->step(rl_widen(from_x), rl_widen(from_h), next);
    if (cell->weight_hr)
        next[RL_H] = rl_widen(rl_repeated_linear_at(&self->projection, t, next[RL_H]));
    reel_tensor running = t < self->ends->shortest ? NULL : reel_select(self->ends->within, 0, t);
    for (int i = 0; i < cell->kind->states; i++)
        state[i] = reel_materialize(running ? reel_where(running, next[i], state[i]) : next[i]);
}

/* Replaces each step's share of the input projection by its output. Only the output and the
 * newest state outlive a step. */
static void run_steps(const loop *self, reel_tensor *sequence, int steps, bool reverse,
                      reel_tensor *state) {
    reel_slot cell_state = reel_slot_new();
    reel_slot_set(cell_state, state[RL_C]);
    for (int i = 0; i < steps && reel_ok(); i++) {
        int t = reverse ? steps - 1 - i : i;
        reel_scope step = reel_scope_open();
        state[RL_C] = reel_slot_get(cell_state);
        advance(self, t, sequence[t], state);
        reel_slot_set(cell_state, state[RL_C]);
        sequence[t] = reel_scope_return(step, state[RL_H]);
    }
}

reel_tensor rl_unroll(const rl_cell *cell, reel_tensor x, const rl_sequence_ends *ends,
                      bool reverse, reel_tensor *state) {
    int steps = (int)reel_size(x, 0);
    int64_t rows = reel_size(x, 1);
    reel_tensor *sequence = rl_calloc((size_t)steps, sizeof(reel_tensor));
    if (!sequence) return rl_invalid;
    reel_scope scope = rl_scope_enter();
    /* This half does not depend on the state, so all the steps are one product. */
    reel_tensor from_x = reel_linear(x, cell->weight_ih, cell->bias_ih);
    reel_dtype dtype = reel_dtype_of(from_x);
    loop self = {cell, ends,
                 rl_begin_repeated_linear(cell->weight_hh, cell->bias_hh, steps, rows, dtype,
                                          cell->kind->only_adds ? &from_x : NULL),
                 rl_begin_repeated_linear(cell->weight_hr, NULL, steps, rows, dtype, NULL)};
    reel_unbind(from_x, 0, steps, sequence);
    run_steps(&self, sequence, steps, reverse, state);
    rl_end_repeated_linear(&self.hidden);
    rl_end_repeated_linear(&self.projection);
    reel_tensor y = rl_without_padding(ends, rl_in_dtype(reel_stack(sequence, steps, 0), dtype));
    free(sequence);
    reel_tensor results[] = {y, state[RL_H], state[RL_C]};
    rl_scope_leave_with(scope, results, RL_COUNT(results));
    state[RL_H] = results[1];
    state[RL_C] = results[2];
    return results[0];
}
