/* Put before kernel source, this lets the host's C++ compiler take it. The compiler's own checks
 * of alignment and array indices are on, and report to the simulator. */
#include "formats.h"
#include "machine.h"

#define SIM_EXPORT extern "C" __attribute__((visibility("default")))

/* Blocks run one at a time, so shared arrays can be static. They are then all that the library has
 * in .bss, whose bounds the linker supplies, and the simulator poisons them there. */
#define __shared__ static
extern "C" __attribute__((visibility("hidden"))) char __bss_start[], _end[];
SIM_EXPORT sim_library_state sim_library;
sim_library_state sim_library = {nullptr, __bss_start, _end};

#define RL_KERNEL(name, type)                                                           \
    static inline void name##_body(const type &args);                                   \
    static void name##_thread(const void *bytes) { name##_body(*(const type *)bytes); } \
    SIM_EXPORT const sim_kernel name = {name##_thread, sizeof(type)};                   \
    static inline void name##_body(const type &args)

#define __device__
#define __forceinline__ inline
#define __noinline__
#define __launch_bounds__(...)
#define __grid_constant__
#define __align__(n) __attribute__((aligned(n)))

#define threadIdx (sim_library.machine->thread)
#define blockIdx (sim_library.machine->block)
#define blockDim (sim_library.machine->block_size)
#define gridDim (sim_library.machine->grid_size)
#define __syncthreads() sim_library.machine->barrier(__LINE__)

template <class To, class From> static inline To sim_same_bits(From from) {
    To to = 0;
    __builtin_memcpy(&to, &from, sizeof to < sizeof from ? sizeof to : sizeof from);
    return to;
}

template <class T> static inline T __shfl_xor_sync(unsigned mask, T value, int lane_mask) {
    auto bits = sim_same_bits<unsigned long long>(value);
    return sim_same_bits<T>(sim_library.machine->shuffle_xor(mask, bits, lane_mask));
}

/* No other thread runs until this one waits. */
static inline int atomicCAS(int *address, int expected, int value) {
    int old = *address;
    if (old == expected) *address = value;
    return old;
}

#define __float_as_uint(x) bits_of_float(x)
#define __uint_as_float(x) float_of_bits(x)
#define __double_as_longlong(x) sim_same_bits<long long, double>(x)
#define __longlong_as_double(x) sim_same_bits<double, long long>(x)

/* Declared by hand, because parsing <math.h> takes longer than compiling a generated kernel. */
#define SIM_UNARY(name)  \
    double name(double); \
    float name##f(float)
#define SIM_BINARY(name)         \
    double name(double, double); \
    float name##f(float, float)
extern "C" {
SIM_UNARY(fabs);
SIM_UNARY(floor);
SIM_UNARY(ceil);
SIM_UNARY(trunc);
SIM_UNARY(rint);
SIM_UNARY(nearbyint);
SIM_UNARY(round);
SIM_UNARY(sqrt);
SIM_UNARY(cbrt);
SIM_UNARY(exp);
SIM_UNARY(exp2);
SIM_UNARY(expm1);
SIM_UNARY(log);
SIM_UNARY(log2);
SIM_UNARY(log10);
SIM_UNARY(log1p);
SIM_UNARY(sin);
SIM_UNARY(cos);
SIM_UNARY(tan);
SIM_UNARY(asin);
SIM_UNARY(acos);
SIM_UNARY(atan);
SIM_UNARY(sinh);
SIM_UNARY(cosh);
SIM_UNARY(tanh);
SIM_UNARY(erf);
SIM_UNARY(erfc);
SIM_UNARY(lgamma);
SIM_BINARY(pow);
SIM_BINARY(fmod);
SIM_BINARY(fmin);
SIM_BINARY(fmax);
SIM_BINARY(atan2);
SIM_BINARY(copysign);
double fma(double, double, double);
float fmaf(float, float, float);
}
#define isnan(x) __builtin_isnan(x)
#define isinf(x) __builtin_isinf(x)
#define isfinite(x) __builtin_isfinite(x)
#define signbit(x) __builtin_signbit(x)

static inline double rsqrt(double x) { return (double)(1 / __builtin_sqrtl(x)); }
static inline float rsqrtf(float x) { return (float)(1 / sqrt(x)); }

static inline void sincospi(double x, double *sine, double *cosine) {
    long double angle = 3.14159265358979323846264338327950288L * fmod(x, 2);
    *sine = (double)__builtin_sinl(angle);
    *cosine = (double)__builtin_cosl(angle);
}

/* What -fsanitize=alignment,bounds calls. Each report begins with its place in the source. */
struct sim_place {
    const char *file;
    unsigned line;
};
extern "C" void __ubsan_handle_type_mismatch_v1_abort(void *report, void *) {
    sim_library.machine->misaligned(((sim_place *)report)->file, ((sim_place *)report)->line);
    __builtin_unreachable();
}
extern "C" void __ubsan_handle_out_of_bounds_abort(void *report, void *) {
    sim_place *place = (sim_place *)report;
    sim_library.machine->index_out_of_bounds(place->file, place->line);
    __builtin_unreachable();
}
