#include "autograd/random.h"

#include "autograd/region.h"

#include <inttypes.h>
#include <reel/ops.h>

/* Signed, because that is what the state protocol stores. */
typedef struct stream {
    rl_object object;
    int64_t seed, counter;
    uint64_t offset; /* of the rank's counters; a checkpoint holds no rank, and so not this */
} stream;

static void list_state(void *object, reel_visitor *visitor) {
    stream *self = object;
    reel_visit_i64(visitor, "seed", &self->seed);
    reel_visit_i64(visitor, "counter", &self->counter);
}

static const rl_class stream_class = {"random stream", NULL, list_state};

reel_rng reel_rng_new(uint64_t seed) {
    stream *self = rl_object_new(&stream_class, sizeof *self);
    if (self) self->seed = (int64_t)seed;
    return rl_handle_of(self);
}

void reel_use_rng(reel_rng rng) {
    stream *self = rl_use(rng, &stream_class);
    if (self && rl_scope_hold(self)) rl_settings_now()->rng = &self->object;
}

reel_rng reel_current_rng(void) {
    static _Thread_local reel_rng own;
    if (rl_settings_now()->rng) return rl_handle_of(rl_settings_now()->rng);
    if (!reel_is_live(own)) {
        stream *made = rl_object_new(&stream_class, sizeof *made);
        if (made && rl_thread_hold(made)) own = rl_handle_of(made);
    }
    return reel_ok() ? own : rl_invalid;
}

void reel_seed(uint64_t seed) {
    stream *self = rl_use(reel_current_rng(), &stream_class);
    if (!self) return;
    self->seed = (int64_t)seed;
    self->counter = 0;
}

rl_draws rl_advance_stream(int64_t counters) {
    stream *self = rl_use(reel_current_rng(), &stream_class);
    if (!self) return (rl_draws){0};
    int64_t first = __atomic_fetch_add(&self->counter, counters, __ATOMIC_RELAXED);
    return (rl_draws){(uint64_t)self->seed, (uint64_t)first + self->offset};
}

void rl_give_stream_to_rank(int rank) {
    enum { COUNTER_BITS = 48 };
    stream *self = rl_use(reel_current_rng(), &stream_class);
    if (self) self->offset = (uint64_t)rank << COUNTER_BITS;
}

rl_draws rl_reserve_draws(int64_t counters) {
    return rl_region_draws(rl_settings_now()->region, counters);
}

reel_tensor rl_draw(rl_distribution distribution, reel_dtype dtype, rl_layout layout) {
    if (!RL_REQUIRE(reel_dtype_is_float(dtype), REEL_ERROR_DTYPE,
                    "random real numbers need a floating-point dtype, not %s",
                    reel_dtype_name(dtype)))
        return rl_invalid;
    reel_tensor result = rl_empty(dtype, layout);
    rl_view out = rl_read(result);
    if (!reel_ok()) return rl_invalid;
    int64_t counters =
        rl_ceil_div(rl_numel(&layout.shape), rl_draws_per_counter(distribution, dtype));
    rl_draws draws = rl_reserve_draws(counters);
    RL_RUN(rl_default_device(), random, distribution, draws.seed, draws.counter, &out);
    return reel_ok() ? result : rl_invalid;
}

reel_tensor reel_rand(reel_shape shape, reel_dtype dtype) {
    return rl_check_shape(&shape) ? rl_draw(RL_UNIFORM, dtype, rl_row_major(&shape)) : rl_invalid;
}

reel_tensor reel_randn(reel_shape shape, reel_dtype dtype) {
    return rl_check_shape(&shape) ? rl_draw(RL_NORMAL, dtype, rl_row_major(&shape)) : rl_invalid;
}

static reel_tensor draw_like(rl_distribution distribution, reel_tensor x) {
    if (!rl_tensor_use(x)) return rl_invalid;
    reel_scope scope = reel_scope_open();
    reel_use_device(reel_device_of(x));
    reel_shape shape = reel_shape_of(x);
    return reel_scope_return(scope, rl_draw(distribution, reel_dtype_of(x), rl_row_major(&shape)));
}

reel_tensor reel_rand_like(reel_tensor x) { return draw_like(RL_UNIFORM, x); }
reel_tensor reel_randn_like(reel_tensor x) { return draw_like(RL_NORMAL, x); }

reel_tensor reel_randint(reel_shape shape, int64_t low, int64_t high) {
    uint64_t range = (uint64_t)high - (uint64_t)low;
    if (!RL_REQUIRE(low < high && range <= UINT64_C(1) << 53, REEL_ERROR_ARGUMENT,
                    "randint needs low < high, at most 2^53 apart, not %" PRId64 " and %" PRId64,
                    low, high))
        return rl_invalid;
    reel_scope scope = rl_scope_enter();
    reel_tensor spread = reel_mul(reel_rand(shape, REEL_F64), reel_scalar((double)range));
    return rl_scope_leave_returning(scope,
                                    reel_add(reel_cast(spread, REEL_I64), reel_integer(low)));
}
