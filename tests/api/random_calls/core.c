/* Rows for lifetimes, settings, making and writing tensors, and the tape. */
#include "tests/api/random_calls/table.h"

#include <string.h>

enum { SCOPES = 4, MOST_RETAINS = 64, ROOM = 4096 };

static reel_scope scopes[SCOPES];
static reel_object retained[MOST_RETAINS];
static int retains;
/* The caller's memory has room for any tensor of the pool. Only the first is ever wrapped. */
static double wrapped[ROOM], copied[ROOM];

/* Open or closed, and in any order. */
#define SCOPE scopes[below(SCOPES)]

void let_go(void) {
    while (retains > 0) reel_release(retained[--retains]);
    if (one_in(2)) reel_scope_close(SCOPE);
}

void forget_scopes_and_memory(void) {
    memset(scopes, 0, sizeof scopes);
    memset(wrapped, 0, sizeof wrapped);
    memset(copied, 0, sizeof copied);
}

CALL(24, scope_open) { SCOPE = reel_scope_open(); }
CALLS(8, (SCOPE), scope_close);
CALLS(3, (SCOPE, T), scope_return, scope_keep_only);
CALLS(4, (SCOPE, any_object()), scope_return_object);

static void retain(reel_object object) {
    if (retains == MOST_RETAINS) return;
    reel_retain(object);
    if (reel_is_live(object)) retained[retains++] = object;
}

CALL(8, retain) { retain(any_object()); }

/* So that a release may be the end of an object, even while it is being called. */
CALL(6, outlive_scope) {
    reel_scope scope = reel_scope_open();
    kind of = (kind)below(KIND_COUNT);
    reel_object object = new_object(of);
    retain(object);
    reel_scope_close(scope);
    keep(of, object);
}

CALL(8, release) {
    reel_object object = retains > 0 && one_in(2) ? retained[below(retains)] : any_object();
    int place = 0;
    while (place < retains && retained[place] != object) place++;
    bool is_too_many = place == retains && reel_is_live(object);
    if (place < retains) retained[place] = retained[--retains];
    reel_release(object);
    require(!is_too_many || !reel_ok(), "a release too many is an error");
}

CALLS(1, (any_object()), is_live);
CALLS(1, (), slot_new, current_rng, no_grad, is_grad_enabled, default_device);
CALLS(4, (), enable_grad);
CALLS(2, (A(slot), MAYBE(T)), slot_set);
CALLS(2, (A(slot)), slot_get);
CALLS(1, ((uint64_t)INTEGER), seed, rng_new);
CALLS(1, (A(rng)), use_rng);
CALLS(1, (FLAG), set_fusion, detect_anomalies, any_rank);
CALLS(1, (DEVICE), use_device, synchronize, empty_cache, reset_peak_memory, best_precision);
CALLS(1, (DEVICE), device_name, device_description);
CALLS(1, (DEVICE, ENUM), memory);
CALLS(1, (DEVICE, DTYPE), device_support);
CALLS(1, (DTYPE), dtype_name, dtype_size, dtype_is_float);
CALLS(1, (one_in(2) ? "cpu" : NAME), parse_device);
CALLS(1, (), barrier, world_size, world_rank, local_rank, threads, version);
CALLS(1, (T), all_gather);
CALLS(1, (T, ENUM), all_reduce, reduce_scatter);
CALLS(1, (T, INT), broadcast);
CALLS(1, (REAL), sum_over_ranks);

CALLS(2, (SHAPE, DTYPE), zeros, ones, rand, randn);
CALLS(2, (SHAPE, REAL, DTYPE), full);
CALLS(1, (SHAPE, REAL, REAL, DTYPE), uniform, normal);
CALLS(1, (SHAPE, INTEGER, SIZE), randint);
CALLS(2, (REAL), scalar);
CALLS(2, (INTEGER), integer, randperm);
CALLS(1, (SIZE, DTYPE), arange);
CALLS(1, (SIZE, SIZE, DTYPE), eye);
CALLS(1, (REAL, REAL, SIZE, DTYPE), linspace);
CALLS(1, (SIZE, SIZE), alibi, sinusoidal_positions);
CALLS(1, (T), shape_of, rank, numel, dtype_of, device_of, item, materialize, requires_grad);
CALLS(1, (T, AXIS), size, stride);
CALLS(1, (T, discarded()), print_to);
CALLS(1, (T, DTYPE), host_values);

CALLS(1, (copied, usual_shape(usual_rank()), DTYPE), from_array);
CALLS(1, (copied + 64, usual_shape(2), DTYPE, (int64_t[]){below(5) - 2, -1}), from_strided);
CALLS(3, (T, copied, DTYPE, NULL), copy_out, copy_in);

CALL(3, wrap) {
    reel_shape strides = {2, {below(6) - 1, below(3)}};
    NOTE(reel_wrap(wrapped, usual_shape(2), DTYPE, .strides = FLAG ? strides : REEL_NO_DIMS));
}

CALL(1, dlpack) { NOTE(reel_from_dlpack(reel_to_dlpack(T))); }
CALL(1, dlpack_legacy) { NOTE(reel_from_dlpack_legacy(reel_to_dlpack_legacy(T))); }

/* Detached, a write reaches what the tape has saved. */
CALLS(8, (one_in(4) ? T : reel_detach(A(tensor)), reel_detach(T)), assign);
CALLS(3, (T), detach, grad);
CALLS(3, (T, FLAG), set_requires_grad);
CALLS(3, (T, MAYBE(T)), set_grad);

#define LOSS (one_in(4) ? A(tensor) : reel_sum_all(A(tensor)))
CALL_WITH(20, backward, (LOSS), gradient, only, count, retain_graph);
CALLS_WITH(8, backward, (A(amp), LOSS), amp_backward);
CALL_WITH(4, gradients, (LOSS, (reel_tensor[]){T, T}, any_count(2), (reel_tensor[2]){0}), gradient,
          create_graph, retain_graph, allow_unused);
CALLS_WITH(8, gradients, (LOSS, A(tensor)), gradient);

static reel_tensor grad_hook(void *context, reel_tensor gradient) {
    (void)context;
    meddle();
    return is_wild() ? T : MAYBE(gradient);
}

static reel_tensor hooked;
static int64_t hook;
CALL(8, on_grad) { hook = reel_on_grad(hooked = A(tensor), is_wild() ? NULL : grad_hook, NULL); }
CALLS(3, (is_wild() ? T : hooked, is_wild() ? INTEGER : hook), remove_grad_hook);

static void op_forward(reel_op_call *call) {
    meddle();
    for (int i = 0; i < call->outputs; i++) call->out[i] = is_wild() ? T : reel_neg(call->in[0]);
    if (one_in(4)) call->keep = A(rng);
}

static void op_backward(reel_op_call *call) {
    meddle();
    for (int i = 0; i < call->inputs; i++) call->grad_in[i] = is_wild() ? T : call->grad_out[0];
}

static const reel_op ops[] = {
    {sizeof(reel_op), "saving", op_forward, op_backward, .saves = {REEL_IN(0) | REEL_OUT(0)}},
    {sizeof(reel_op), "low", op_forward, op_backward, .cast = REEL_CAST_LOW, .optional = ~1U},
    {sizeof(reel_op), "greedy", op_forward, op_backward, .saves = {~0U, ~0U}, .twin = op_backward},
    {sizeof(reel_op), "one_way", op_forward},
    {sizeof(reel_op), "empty"},
    {0},
};

#define OP (is_wild() ? NULL : &ops[below(sizeof ops / sizeof *ops)])
CALLS(4, (OP, NULL, (reel_tensor[]){T, T}, any_count(2)), apply);
CALLS(2, (OP, NULL, (reel_tensor[]){T, T}, any_count(2), (reel_tensor[2]){0}, any_count(2)),
      apply_many);
CALLS(1, (A(policy), OP, DTYPE), policy_set_custom_op);
