/* Reading quantized weights (backend/packed.h): into a matrix, or straight into a product. Blocks
 * are aligned to two bytes, so a thread takes a quad: two neighbours from each half of a block. */
#include "backend/cuda/kernels/common.cuh"

/* Of weight i of a quad, in its row. */
RL_DEVICE int64_t quad_column(int64_t quad, int i) {
    return quad / RL_BLOCK_QUADS * RL_PACKED_BLOCK + quad % RL_BLOCK_QUADS * 2 +
           i / 2 * RL_PACKED_HALF + i % 2;
}

/* code - zero. Writing the code into the fraction of 2^23 is faster than converting an integer. */
RL_DEVICE float centred(unsigned code, float zero) {
    return __uint_as_float(0x4B000000 | code) - (8388608 + zero);
}

template <int BYTES>
RL_DEVICE void decode_quad(const rl_packed_args &args, int64_t row, int64_t quad, float *weights) {
    const unsigned short *block = (const unsigned short *)(args.weight + row * args.row_bytes +
                                                           quad / RL_BLOCK_QUADS * BYTES);
    const unsigned short *codes = block + 1 + quad % RL_BLOCK_QUADS;
    float scale = f16_to_float(block[0]);
    unsigned first = codes[0], second = BYTES == RL_INT4_BYTES ? first >> 4 : codes[RL_BLOCK_QUADS];
#pragma unroll
    for (int i = 0; i < RL_QUAD; i++) {
        unsigned byte = (i < 2 ? first : second) >> (i % 2 * 8);
        weights[i] = scale * (BYTES == RL_INT4_BYTES ? centred(byte & 15, RL_INT4_ZERO)
                                                     : centred((byte & 255) ^ 128, 128));
    }
}

template <int BYTES> RL_DEVICE void unpack_quads(const rl_packed_args &args) {
    RL_FOR_EACH(item, args.n * args.quads) {
        int64_t row = item, quad = peel(row, args.quads);
        float weights[RL_QUAD];
        decode_quad<BYTES>(args, row, quad, weights);
#pragma unroll
        for (int i = 0; i < RL_QUAD; i++) {
            int64_t column = quad_column(quad, i), at = row * args.k + column;
            if (column >= args.k) continue;
            if (args.dtype == REEL_F64)
                ((double *)args.out)[at] = weights[i];
            else
                store<float>(args.out, args.dtype, at, weights[i]);
        }
    }
}

RL_KERNEL(unpack, rl_packed_args) {
    if (args.block_bytes == RL_INT4_BYTES)
        unpack_quads<RL_INT4_BYTES>(args);
    else
        unpack_quads<RL_INT8_BYTES>(args);
}

/* This thread's share of the sums for the outputs from `first` on, which share each read of x. Past
 * the last output it repeats that one, so that the loop has no branch. */
template <class T, int BYTES>
RL_DEVICE void sum_quads(const rl_packed_args &args, int64_t first, T *sums) {
#pragma unroll 2
    for (int64_t quad = threadIdx.x % args.lanes; quad < args.quads; quad += args.lanes) {
        T x[RL_QUAD];
#pragma unroll
        for (int i = 0; i < RL_QUAD; i++) {
            int64_t column = quad_column(quad, i);
            x[i] = column < args.k ? load<T>(args.x, args.dtype, blockIdx.y * args.k + column) : 0;
        }
#pragma unroll
        for (int j = 0; j < RL_PACKED_OUTPUTS; j++) {
            float weights[RL_QUAD];
            decode_quad<BYTES>(args, smaller(first + j, args.n - 1), quad, weights);
#pragma unroll
            for (int i = 0; i < RL_QUAD; i++) sums[j] = multiply_add((T)weights[i], x[i], sums[j]);
        }
    }
}

template <class T> RL_DEVICE void packed_linear(const rl_packed_args &args) {
    int64_t first = ((int64_t)blockIdx.x * RL_BLOCK + threadIdx.x) / args.lanes * RL_PACKED_OUTPUTS;
    T sums[RL_PACKED_OUTPUTS] = {};
    if (args.block_bytes == RL_INT4_BYTES)
        sum_quads<T, RL_INT4_BYTES>(args, first, sums);
    else
        sum_quads<T, RL_INT8_BYTES>(args, first, sums);
#pragma unroll
    for (int j = 0; j < RL_PACKED_OUTPUTS; j++) {
        T sum = combine_lanes(sums[j], args.lanes, plus());
        if (threadIdx.x % args.lanes != 0 || first + j >= args.n) continue;
        if (args.bias) sum += load<T>(args.bias, args.dtype, first + j);
        store<T>(args.out, args.dtype, blockIdx.y * args.n + first + j, sum);
    }
}

RL_KERNEL_PAIR(packed_linear, rl_packed_args)
