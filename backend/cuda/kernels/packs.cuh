/* Moving several elements in one access. S is the type that is stored, T the one to compute in, and
 * N the number of elements. */
#ifndef RL_BACKEND_CUDA_KERNELS_PACKS_CUH
#define RL_BACKEND_CUDA_KERNELS_PACKS_CUH

#include "backend/cuda/kernels/common.cuh"

template <class S, int N> struct __align__(sizeof(S) * N < 16 ? sizeof(S) * N : 16) pack {
    S at[N];
};

template <class S, class Y, int N> struct value_and_gradient {
    pack<S, N> x;
    pack<Y, N> dy;
};

template <reel_dtype DTYPE> struct half_float {
    unsigned short bits;
    __device__ operator float() const { return load<float>(&bits, DTYPE, 0); }
    __device__ void operator=(float value) { store<float>(&bits, DTYPE, 0, value); }
};
typedef half_float<REEL_F16> f16;
typedef half_float<REEL_BF16> bf16;

/* `i` counts packs. */
template <class S, int N> RL_DEVICE pack<S, N> pack_at(const void *array, int64_t i) {
    return ((const pack<S, N> *)array)[i];
}

/* Of an array that may be absent. */
template <class T, int N> RL_DEVICE pack<T, N> pack_or(const void *array, int64_t i, T otherwise) {
    if (array) return pack_at<T, N>(array, i);
    pack<T, N> same;
    for (int k = 0; k < N; k++) same.at[k] = otherwise;
    return same;
}

template <class S, class T, int N>
RL_DEVICE void store_pack(void *array, int64_t i, const pack<T, N> &values) {
    pack<S, N> stored;
    for (int k = 0; k < N; k++) stored.at[k] = values.at[k];
    ((pack<S, N> *)array)[i] = stored;
}

/* Defines name_f32 and name_f64 from a template <T, S> of that name. With the dtype known to the
 * compiler, no branch stands between a loop's loads, and many are in flight at once. */
#define RL_STORED_KERNEL_PAIR(name, type)                     \
    RL_KERNEL(name##_f32, type) {                             \
        if (args.dtype == REEL_F32) name<float, float>(args); \
        if (args.dtype == REEL_F16) name<float, f16>(args);   \
        if (args.dtype == REEL_BF16) name<float, bf16>(args); \
    }                                                         \
    RL_KERNEL(name##_f64, type) { name<double, double>(args); }

#endif
