/* Evenly spaced values. */
#include "autograd/ops/op.h"

/* Each half counts from its own end, so that both ends are exact. */
reel_tensor reel_linspace(double start, double end, int64_t count, reel_dtype dtype) {
    if (!RL_REQUIRE(count >= 0, REEL_ERROR_ARGUMENT,
                    "linspace: count must be at least 0, not %" PRId64, count))
        return rl_invalid;
    if (count <= 1) return reel_full(REEL_SHAPE(count), start, dtype);
    reel_scope scope = rl_scope_enter();
    reel_tensor step = reel_scalar((end - start) / (double)(count - 1));
    reel_tensor place = reel_arange(count, REEL_F64);
    reel_tensor from_start = reel_fma(place, step, reel_scalar(start)),
                from_end =
                    reel_fma(reel_sub(place, reel_integer(count - 1)), step, reel_scalar(end));
    reel_tensor values = reel_where(reel_lt(place, reel_integer(count / 2)), from_start, from_end);
    return rl_scope_leave_returning(scope, reel_cast(values, dtype));
}
