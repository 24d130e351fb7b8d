/* Rounding a matrix to fp8. A block takes a square tile, and each thread a patch of 8 by 8: eight
 * wide loads in flight, and a transposition that needs only its own registers. The transposed
 * patches then change hands in shared memory, so that a half warp writes a whole line. */
#include "backend/cuda/kernels/common.cuh"

#define RL_EVERYWHERE RL_DEVICE
#include "base/fp8.h"

namespace fp8 {

enum { PATCH = 8, PATCHES_ACROSS = RL_FP8_TILE / PATCH };
static_assert(PATCHES_ACROSS * PATCHES_ACROSS == RL_BLOCK, "a thread for each patch");

struct __align__(8) eight_codes {
    unsigned word[2];
};

struct __align__(16) four_words {
    unsigned word[4];
};

/* A patch as it lies in memory, with zeros outside the matrix. */
template <reel_dtype DTYPE> struct patch {
    enum { BYTES = DTYPE == REEL_F32 ? 4 : 2, LOADS = PATCH * BYTES / 16 };
    four_words line[PATCH][LOADS];

    __device__ __forceinline__ void read(const rl_fp8_args &args, int64_t row, int64_t column) {
        const char *first = (const char *)args.x + (row * args.stride + column) * BYTES;
        if (args.aligned && row + PATCH <= args.rows && column + PATCH <= args.columns) {
#pragma unroll
            for (int i = 0; i < PATCH * LOADS; i++)
                line[i / LOADS][i % LOADS] =
                    ((const four_words *)(first + i / LOADS * args.stride * BYTES))[i % LOADS];
            return;
        }
        int rows = (int)smaller(args.rows - row, PATCH),
            columns = (int)smaller(args.columns - column, PATCH);
#pragma unroll
        for (int i = 0; i < PATCH; i++)
            read_singly(line[i], first + i * args.stride * BYTES, i < rows ? columns : 0);
    }

    RL_DEVICE void read_singly(four_words *to, const char *from, int count) {
        const unsigned short *halves = (const unsigned short *)from;
#pragma unroll
        for (int i = 0; i < 4 * LOADS; i++)
            to[i / 4].word[i % 4] = BYTES == 4
                                        ? (i < count ? ((const unsigned *)from)[i] : 0)
                                        : (2 * i < count ? halves[2 * i] : 0U) |
                                              (2 * i + 1 < count ? halves[2 * i + 1] : 0U) << 16;
    }

    /* Infinity becomes NaN, which neither saturates nor counts for fmaxf. */
    __device__ __forceinline__ float at(int i, int j) const {
        float x = __uint_as_float(line[i][j / 4 % LOADS].word[j % 4]);
        unsigned short half = (unsigned short)(line[i][0].word[j / 2] >> j % 2 * 16);
        if (BYTES == 2) x = DTYPE == REEL_F16 ? f16_to_float(half) : bf16_to_float(half);
        return fmaf(x, 0, x);
    }

    __device__ __forceinline__ float amax() const {
        float largest = 0;
#pragma unroll
        for (int i = 0; i < PATCH * PATCH; i++)
            largest = fmaxf(largest, fabsf(at(i / PATCH, i % PATCH)));
        return largest;
    }
};

struct larger {
    __device__ float operator()(float a, float b) const { return fmaxf(a, b); }
};

/* sm_89 has the instruction too, but runs the code that is built for sm_80. */
RL_DEVICE unsigned two_codes(float low, float high, reel_dtype format) {
#if defined(__CUDA_ARCH__) && __CUDA_ARCH__ >= 890
    unsigned short codes;
    if (format == REEL_F8_E4M3)
        asm("cvt.rn.satfinite.e4m3x2.f32 %0, %1, %2;" : "=h"(codes) : "f"(high), "f"(low));
    else
        asm("cvt.rn.satfinite.e5m2x2.f32 %0, %1, %2;" : "=h"(codes) : "f"(high), "f"(low));
    return codes;
#else
    return rl_float_to_fp8(low, format) | (unsigned)rl_float_to_fp8(high, format) << 8;
#endif
}

/* Byte `place` of each of four words. */
RL_DEVICE unsigned gather_bytes(unsigned a, unsigned b, unsigned c, unsigned d, int place) {
    unsigned pairs = place < 2 ? 0x5140 : 0x7362;
    return __byte_perm(__byte_perm(a, b, pairs), __byte_perm(c, d, pairs),
                       place % 2 ? 0x7632 : 0x5410);
}

struct tile_place {
    int64_t top, left;
    int down, across; /* this thread's patch */
    __device__ tile_place(const rl_fp8_args &args, int64_t tile)
        : top(tile / args.tiles_across * RL_FP8_TILE), left(tile % args.tiles_across * RL_FP8_TILE),
          down(threadIdx.x / PATCHES_ACROSS), across(threadIdx.x % PATCHES_ACROSS) {}
    __device__ int64_t row() const { return top + down * PATCH; }
    __device__ int64_t column() const { return left + across * PATCH; }
};

/* The exclusive or spreads the writes of a half warp, and its reads, over all the banks. */
RL_DEVICE void write_transposed(const rl_fp8_args &args, tile_place at, const eight_codes *codes) {
    __shared__ eight_codes tile[RL_FP8_TILE][PATCHES_ACROSS];
#pragma unroll
    for (int j = 0; j < PATCH; j++) {
        eight_codes line;
#pragma unroll
        for (int i = 0; i < PATCH; i += 4)
            line.word[i / 4] =
                gather_bytes(codes[i].word[j / 4], codes[i + 1].word[j / 4],
                             codes[i + 2].word[j / 4], codes[i + 3].word[j / 4], j % 4);
        tile[at.across * PATCH + j][at.down ^ at.across] = line;
    }
    __syncthreads();
    int64_t row = at.left + at.down * PATCH, column = at.top + at.across * PATCH;
    if (row >= args.padded_columns || column >= args.padded_rows) return;
#pragma unroll
    for (int j = 0; j < PATCH; j++)
        *(eight_codes *)(args.transposed + (row + j) * args.padded_rows + column) =
            tile[at.down * PATCH + j][at.down ^ at.across];
}

/* Returns the patch's amax. */
template <class Patch>
RL_DEVICE float encode(const Patch &x, float scale, reel_dtype format, eight_codes *codes) {
    float amax = 0;
#pragma unroll
    for (int n = 0; n < 2 * PATCH; n++) {
        float v[4];
#pragma unroll
        for (int k = 0; k < 4; k++) {
            v[k] = x.at(n / 2, n % 2 * 4 + k);
            amax = fmaxf(amax, fabsf(v[k]));
        }
        codes[n / 2].word[n % 2] = two_codes(v[0] * scale, v[1] * scale, format) |
                                   two_codes(v[2] * scale, v[3] * scale, format) << 16;
    }
    return amax;
}

RL_DEVICE float choose_scale(const rl_fp8_args &args) {
    if (*args.scale != 0) return *args.scale;
    float part = (int)threadIdx.x < args.parts ? args.partial[threadIdx.x] : 0;
    return rl_fp8_scale_for(combine_lanes(part, RL_BLOCK, larger()), args.format);
}

/* The largest of many values does not depend on their order, so an atomic repeats bit for bit. */
template <reel_dtype DTYPE> RL_DEVICE void cast_tile(const rl_fp8_args &args) {
    tile_place at(args, blockIdx.x);
    patch<DTYPE> x;
    x.read(args, at.row(), at.column());
    eight_codes codes[PATCH];
    float scale = choose_scale(args), amax = encode(x, scale, args.format, codes);
    if (args.plain && at.row() < args.padded_rows && at.column() < args.padded_columns) {
#pragma unroll
        for (int i = 0; i < PATCH; i++)
            *(eight_codes *)(args.plain + (at.row() + i) * args.padded_columns + at.column()) =
                codes[i];
    }
    if (args.transposed) write_transposed(args, at, codes);
    if (args.amax) amax = combine_lanes(amax, RL_BLOCK, larger());
    if (threadIdx.x > 0) return;
    if (args.amax) atomicMax((unsigned *)args.amax, __float_as_uint(amax));
    for (int i = 0; i < 2; i++)
        if (blockIdx.x == 0 && args.unit[i]) *args.unit[i] = 1 / scale;
}

RL_KERNEL(fp8_cast_f32, rl_fp8_args) { cast_tile<REEL_F32>(args); }
RL_KERNEL(fp8_cast_f16, rl_fp8_args) { cast_tile<REEL_F16>(args); }
RL_KERNEL(fp8_cast_bf16, rl_fp8_args) { cast_tile<REEL_BF16>(args); }

template <reel_dtype DTYPE> RL_DEVICE float amax_of_tiles(const rl_fp8_args &args) {
    float amax = 0;
    for (int64_t tile = blockIdx.x; tile < args.tiles; tile += gridDim.x) {
        tile_place at(args, tile);
        patch<DTYPE> x;
        x.read(args, at.row(), at.column());
        amax = fmaxf(amax, x.amax());
    }
    return amax;
}

/* Only the device knows whether there is a scale yet. Mostly there is, and this ends at once. */
RL_KERNEL(fp8_measure, rl_fp8_args) {
    if (*args.scale != 0) return;
    float amax = args.dtype == REEL_F32   ? amax_of_tiles<REEL_F32>(args)
                 : args.dtype == REEL_F16 ? amax_of_tiles<REEL_F16>(args)
                                          : amax_of_tiles<REEL_BF16>(args);
    amax = combine_lanes(amax, RL_BLOCK, larger());
    if (threadIdx.x == 0) args.partial[blockIdx.x] = amax;
}

} // namespace fp8
