/* What the files in this folder write their ops with. Inside a rule, a failure makes every later
 * call do nothing, so a rule checks for one only before it touches raw sizes or memory. */
#ifndef RL_AUTOGRAD_OPS_OP_H
#define RL_AUTOGRAD_OPS_OP_H

#include "autograd/apply.h"
#include "autograd/backward.h"
#include "autograd/ops/registry.h"
#include "base/options.h"

#include <inttypes.h>
#include <reel/ops.h>

/* Runs an op with `outputs` outputs on the tensors listed, and gives the first. */
#define RL_APPLY(NAME, attrs, outputs, ...)                               \
    rl_apply_first(&NAME##_op, attrs, (const reel_tensor[]){__VA_ARGS__}, \
                   REEL_COUNT_(reel_tensor, __VA_ARGS__), outputs)

/* In the definition of a view or a copy, which keeps its dtype even where a policy casts every op.
 */
#define RL_UNCAST .uncast = REEL_IN(0)

/* Calls an entry of the running op's backend. */
#define RL_KERNEL(entry, ...) RL_RUN(rl_default_device(), entry, __VA_ARGS__)

/* Sets out[index] to unwritten memory, and returns that. */
static inline rl_view rl_output(reel_op_call *call, int index, reel_dtype dtype, rl_layout layout) {
    call->out[index] = rl_empty(dtype, layout);
    return rl_read(call->out[index]);
}

/* A function that is made of other ops, and has no rule of its own. It runs in a scope of its own,
 * on the device of `like`, and its name heads any message. Recording and autocast stay as they are:
 *
 *     reel_tensor reel_f(reel_tensor x) { RL_COMPOSITE("f", x, reel_exp(reel_neg(x))); }
 */
#define RL_COMPOSITE(name, like, VALUE)          \
    rl_composite composite_;                     \
    rl_begin_composite(&composite_, name, like); \
    return rl_end_composite(&composite_, reel_ok() ? (VALUE) : rl_invalid)

static inline rl_layout rl_layout_of(reel_tensor x) { return rl_array_of(x)->layout; }

/* f16 and bf16 as f32, so that a composite rounds once, at its end. NULL stays NULL. */
static inline reel_tensor rl_widen(reel_tensor x) {
    return x && rl_is_half(reel_dtype_of(x)) ? rl_in_dtype(x, REEL_F32) : x;
}

static inline bool rl_check_float(reel_tensor x, const char *what) {
    return RL_REQUIRE(reel_dtype_is_float(reel_dtype_of(x)), REEL_ERROR_DTYPE,
                      "%s must be floating point, not %s", what, reel_dtype_name(reel_dtype_of(x)));
}

static inline bool rl_check_integers(reel_tensor x, const char *what) {
    reel_dtype dtype = reel_dtype_of(x);
    return RL_REQUIRE(!reel_dtype_is_float(dtype) && dtype != REEL_BOOL, REEL_ERROR_DTYPE,
                      "%s must be integers, not %s", what, reel_dtype_name(dtype));
}

/* `other` may be NULL. */
static inline bool rl_check_same_dtype(reel_tensor x, reel_tensor other, const char *what) {
    return RL_REQUIRE(!other || reel_dtype_of(other) == reel_dtype_of(x), REEL_ERROR_DTYPE,
                      "the input is %s, but %s is %s: use reel_cast or %s",
                      reel_dtype_name(reel_dtype_of(x)), what,
                      reel_dtype_name(reel_dtype_of(other)),
                      reel_dtype_of(x) == REEL_F64 ? "reel_module_to_dtype" : "autocast");
}

/* `vector` may be NULL. */
static inline bool rl_check_vector(reel_tensor vector, int64_t length, const char *what) {
    reel_shape shape = vector ? reel_shape_of(vector) : REEL_SHAPE(length);
    return RL_REQUIRE(shape.rank == 1 && shape.dim[0] == length, REEL_ERROR_SHAPE,
                      "%s must have shape [%" PRId64 "], not %s", what, length,
                      RL_SHAPE_TEXT(shape));
}

#endif
