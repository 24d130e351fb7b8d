/* Put before kernel source, this lets the host's C++ compiler take it. The compiler's own checks
 * of alignment and array indices are on, and report to the simulator. */
extern "C" {
#include "builtins.cuh"
}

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

static inline unsigned atomicMax(unsigned *address, unsigned value) {
    unsigned old = *address;
    if (value > old) *address = value;
    return old;
}

/* Each of the selector's low four hexadecimal digits picks one of the eight bytes of x and y. */
static inline unsigned __byte_perm(unsigned x, unsigned y, unsigned selector) {
    unsigned long long bytes = (unsigned long long)y << 32 | x;
    unsigned result = 0;
    for (int i = 0; i < 4; i++) result |= (bytes >> 8 * (selector >> 4 * i & 7) & 0xff) << 8 * i;
    return result;
}

#define __double_as_longlong(x) sim_same_bits<long long, double>(x)
#define __longlong_as_double(x) sim_same_bits<double, long long>(x)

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
