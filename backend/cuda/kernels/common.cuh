/* Reading and writing any dtype, walking a layout, and combining the values of a block. */
#ifndef RL_BACKEND_CUDA_KERNELS_COMMON_CUH
#define RL_BACKEND_CUDA_KERNELS_COMMON_CUH

#include "backend/cuda/kernels/args.h"
#include "backend/cuda/kernels/device.cuh"

/* Defines name_f32 and name_f64 from a template of that name. */
#define RL_KERNEL_PAIR(name, type)                     \
    RL_KERNEL(name##_f32, type) { name<float>(args); } \
    RL_KERNEL(name##_f64, type) { name<double>(args); }

/* All threads have the same dtype, so these branches cost little beside the memory access. */
template <class T> RL_DEVICE T load(const void *array, reel_dtype dtype, int64_t i) {
    if (sizeof(T) == 8 && dtype == REEL_F64) return (T)((const double *)array)[i];
    if (dtype == REEL_F32) return ((const float *)array)[i];
    unsigned short bits = ((const unsigned short *)array)[i];
    return dtype == REEL_F16 ? f16_to_float(bits) : bf16_to_float(bits);
}

template <class T> RL_DEVICE void store(void *array, reel_dtype dtype, int64_t i, T value) {
    if (sizeof(T) == 8 && dtype == REEL_F64)
        ((double *)array)[i] = value;
    else if (dtype == REEL_F32)
        ((float *)array)[i] = (float)value;
    else
        ((unsigned short *)array)[i] =
            dtype == REEL_F16 ? float_to_f16((float)value) : float_to_bf16((float)value);
}

template <>
__device__ __forceinline__ long long load(const void *array, reel_dtype dtype, int64_t i) {
    if (dtype == REEL_I64) return ((const long long *)array)[i];
    if (dtype == REEL_I32) return ((const int *)array)[i];
    return dtype == REEL_I8 ? ((const signed char *)array)[i] : ((const unsigned char *)array)[i];
}

template <>
__device__ __forceinline__ void store(void *array, reel_dtype dtype, int64_t i, long long value) {
    if (dtype == REEL_I64)
        ((long long *)array)[i] = value;
    else if (dtype == REEL_I32)
        ((int *)array)[i] = (int)value;
    else
        ((unsigned char *)array)[i] = (unsigned char)value;
}

RL_DEVICE float multiply_add(float a, float b, float c) { return fmaf(a, b, c); }
RL_DEVICE double multiply_add(double a, double b, double c) { return fma(a, b, c); }
RL_DEVICE float root(float x) { return sqrtf(x); }
RL_DEVICE double root(double x) { return sqrt(x); }
RL_DEVICE float exponential(float x) { return expf(x); }
RL_DEVICE double exponential(double x) { return exp(x); }
RL_DEVICE float infinity() { return __uint_as_float(0x7F800000); }
RL_DEVICE int64_t smaller(int64_t a, int64_t b) { return a < b ? a : b; }

/* Takes the innermost coordinate off a row-major position. */
RL_DEVICE int64_t peel(int64_t &position, int64_t size) {
    int64_t outer = position / size, coordinate = position - outer * size;
    position = outer;
    return coordinate;
}

RL_DEVICE int64_t offset_at(const rl_layout &walk, int64_t position) {
    int64_t offset = 0;
    for (int axis = walk.shape.rank - 1; axis > 0; axis--)
        offset += peel(position, walk.shape.dim[axis]) * walk.stride[axis];
    return offset + position * walk.stride[0];
}

struct steps {
    int64_t first, end, step;
};

/* use(i, read(i)) for each step, in order. Reading a few before using any keeps their loads in
 * flight together, which is what it takes to fill a GPU's memory bus. Unrolling alone often does
 * not. */
template <int AHEAD, class Read, class Use>
RL_DEVICE void read_ahead(steps all, Read read, Use use) {
    int64_t i = all.first;
#pragma unroll 1
    for (; i + (AHEAD - 1) * all.step < all.end; i += AHEAD * all.step) {
        decltype(read(i)) values[AHEAD];
#pragma unroll
        for (int k = 0; k < AHEAD; k++) values[k] = read(i + k * all.step);
#pragma unroll
        for (int k = 0; k < AHEAD; k++) use(i + k * all.step, values[k]);
    }
#pragma unroll 1
    for (; i < all.end; i += all.step) use(i, read(i));
}

/* A sum or a product. Integers are taken as unsigned, so that they wrap. */
RL_DEVICE double arithmetic(rl_reduce_op op, double a, double b) {
    return op == RL_REDUCE_PROD ? a * b : a + b;
}
RL_DEVICE long long arithmetic(rl_reduce_op op, long long a, long long b) {
    unsigned long long x = a, y = b;
    return (long long)(op == RL_REDUCE_PROD ? x * y : x + y);
}

struct plus {
    template <class T> __device__ T operator()(T a, T b) const { return a + b; }
};

/* Combines the values of each warp, or of the whole block, in a fixed order. Every thread of the
 * block must call it, and each gets its group's result. */
template <class T, class Combine> RL_DEVICE T combine_lanes(T value, int lanes, Combine combine) {
    __shared__ T of_warp[RL_BLOCK / RL_WARP];
    for (int distance = RL_WARP / 2; distance > 0; distance /= 2)
        value = combine(value, __shfl_xor_sync(0xFFFFFFFF, value, distance));
    if (lanes == RL_WARP) return value;
    if (threadIdx.x % RL_WARP == 0) of_warp[threadIdx.x / RL_WARP] = value;
    __syncthreads();
    value = of_warp[0];
    for (int warp = 1; warp < RL_BLOCK / RL_WARP; warp++) value = combine(value, of_warp[warp]);
    __syncthreads(); /* before another call writes the array */
    return value;
}

#endif
