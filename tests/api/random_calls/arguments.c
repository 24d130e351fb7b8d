#include "tests/api/random_calls/arguments.h"

#include <float.h>
#include <limits.h>
#include <math.h>

static uint64_t stream;
static int wildness, size_of_seed, rank_of_call;
static reel_dtype dtype_of_seed, dtype_of_call;

/* SplitMix64, since Reel's own stream is under test. */
int below(int bound) {
    uint64_t bits = stream += 0x9E3779B97F4A7C15U;
    bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9U;
    bits = (bits ^ bits >> 27) * 0x94D049BB133111EBU;
    return (int)((bits ^ bits >> 31) % (uint64_t)bound);
}

bool one_in(int count) { return below(count) == 0; }
bool is_wild(void) { return one_in(wildness); }

static reel_dtype float_dtype(void) {
    return ONE_OF(reel_dtype, REEL_F32, REEL_F32, REEL_F32, REEL_F64, REEL_F16, REEL_BF16);
}

void seed_arguments(uint64_t seed) {
    stream = seed;
    wildness = ONE_OF(int, 5, 12, 40);
    size_of_seed = ONE_OF(int, 1, 2, 2, 3, 4, 4);
    dtype_of_seed = float_dtype();
    begin_arguments();
}

void begin_arguments(void) {
    rank_of_call = ONE_OF(int, 0, 1, 1, 2, 2, 2, 2, 3, 3, 4);
    dtype_of_call = is_wild() ? (reel_dtype)(REEL_F64 + below(REEL_BOOL)) : dtype_of_seed;
}

int64_t usual_size(void) { return size_of_seed; }
int usual_rank(void) { return rank_of_call; }
reel_dtype usual_dtype(void) { return dtype_of_call; }

reel_shape usual_shape(int rank) {
    reel_shape shape = {rank};
    for (int i = 0; i < rank; i++) shape.dim[i] = size_of_seed;
    if (rank > 0 && is_wild()) shape.dim[below(rank)] = ONE_OF(int, 0, 0, 1, 5, 17);
    return shape;
}

static int wild_int(void) { return ONE_OF(int, -1, -2, -9, 0, 8, 9, 17, 100, INT_MAX, INT_MIN); }

static int64_t wild_integer(void) {
    if (one_in(2)) return wild_int();
    return ONE_OF(int64_t, 1LL << 31, 1LL << 32, 1LL << 40, 1LL << 62, -(1LL << 62), INT64_MAX,
                  INT64_MAX - 1, INT64_MIN, INT64_MIN + 1);
}

bool any_flag(void) { return one_in(2); }
int any_enum(void) { return is_wild() ? wild_int() : ONE_OF(int, 0, 0, 1, 1, 2, 2, 3, 4); }
int any_axis(void) { return is_wild() ? wild_int() : ONE_OF(int, 0, 0, -1, -1, 1); }
int any_int(void) { return is_wild() ? wild_int() : below(3); }
int any_count(int most) { return is_wild() ? ONE_OF(int, 0, -1, INT_MIN) : 1 + below(most); }
int64_t any_integer(void) { return is_wild() ? wild_integer() : ONE_OF(int, 0, 1, 1, 1, 2, 2, 3); }
int64_t any_size(void) { return is_wild() ? wild_integer() : size_of_seed; }

double any_real(void) {
    if (!is_wild()) return ONE_OF(double, 0, 0.001, 0.1, 0.25, 0.5, 0.5, 0.9, 1, 2);
    return ONE_OF(double, NAN, INFINITY, -INFINITY, -1, -0.0, 1e10, 1e19, -1e19, 1e300, DBL_MAX,
                  -DBL_MAX, DBL_TRUE_MIN);
}

reel_dtype any_dtype(void) {
    if (is_wild()) return (reel_dtype)wild_int();
    return one_in(3) ? (reel_dtype)below(REEL_I4 + 1) : dtype_of_call;
}

reel_device any_device(void) {
    if (!is_wild()) return REEL_CPU;
    return ONE_OF(reel_device, {REEL_DEVICE_CPU, 1}, {REEL_DEVICE_CPU, -1}, {REEL_DEVICE_CUDA, -1},
                  {REEL_DEVICE_CUDA, INT_MAX}, {(reel_device_kind)7, 0});
}

static reel_shape spoil(reel_shape list) {
    if (!is_wild()) return list;
    if (one_in(3)) list.rank = wild_int();
    for (int i = 0; i < REEL_MAX_RANK; i++)
        if (one_in(2)) list.dim[i] = one_in(2) ? wild_integer() : below(2);
    return list;
}

reel_shape any_shape(void) { return spoil(usual_shape(one_in(2) ? rank_of_call : below(4))); }
reel_shape any_pair(void) { return spoil((reel_shape){below(4), {INTEGER, INTEGER, INTEGER}}); }

reel_axes any_axes(void) {
    reel_axes axes = {one_in(2) ? rank_of_call : below(2)};
    for (int i = 0; i < axes.rank; i++) axes.dim[i] = axes.rank - 1 - i;
    return spoil(axes);
}

const char *any_name(void) {
    if (is_wild()) return ONE_OF(const char *, NULL, "", ".", "a/b", "a..b", "%n", "[", "=", "@1");
    return ONE_OF(const char *, "weight", "weight", "bias", "0", "0.weight", "*", "*", "x", "y",
                  "model", "loss", "exp_avg", "linear", "0=1");
}

const char *any_path(void) {
    if (is_wild()) return ONE_OF(const char *, NULL, "", ".", "absent/a.h5", "a.h5/b", "a");
    return ONE_OF(const char *, "run.h5", "run.h5", "a.safetensors", "a.npz", "a.npy");
}

ration any_ration(void) {
    return (ration){FLAG ? HOST_MEMORY : TENSOR_BLOCKS, below(1 << below(8)), one_in(4)};
}
