/* What every kernel starts from. Generated kernels get this text too, where no header can be
 * included, so it includes none; and it is plain C as well as CUDA. */
#ifndef RL_BACKEND_CUDA_KERNELS_DEVICE_CUH
#define RL_BACKEND_CUDA_KERNELS_DEVICE_CUH

/* A kernel takes one struct, which the host fills from the same declaration, and runs in blocks of
 * 256 threads. */
#ifndef RL_KERNEL
#define RL_KERNEL(name, type) \
    extern "C" __global__ void __launch_bounds__(256, 2) name(const __grid_constant__ type args)
#endif

#define RL_DEVICE static __device__ __forceinline__

/* Each thread takes every so-manyth item, so any grid covers any count. */
#define RL_FOR_EACH(i, count)                                                         \
    for (long long i = (long long)blockIdx.x * blockDim.x + threadIdx.x; i < (count); \
         i += (long long)gridDim.x * blockDim.x)

#ifdef __CUDACC__
RL_DEVICE float f16_to_float(unsigned short bits) {
    float value;
    asm("cvt.f32.f16 %0, %1;" : "=f"(value) : "h"(bits));
    return value;
}

RL_DEVICE unsigned short float_to_f16(float value) {
    unsigned short bits;
    asm("cvt.rn.f16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
}

RL_DEVICE unsigned short float_to_bf16(float value) {
    unsigned short bits;
    asm("cvt.rn.bf16.f32 %0, %1;" : "=h"(bits) : "f"(value));
    return bits;
}
#endif

RL_DEVICE float bf16_to_float(unsigned short bits) { return __uint_as_float((unsigned)bits << 16); }

#endif
