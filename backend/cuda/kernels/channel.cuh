/* Sums down the columns of a matrix, for normalisation and a bias's gradient: in f64, and in a
 * fixed order. A block is `width` threads along a row, and the rest of it takes the rows below. */
#include "backend/cuda/kernels/packs.cuh"

struct two_sums {
    double plain, product;
};

/* Adds up the sums of the threads in each column. The first `width` threads get the result. */
RL_DEVICE two_sums add_down(two_sums sums, int width) {
    __shared__ two_sums all[RL_BLOCK];
    for (int distance = RL_WARP / 2; distance >= width; distance /= 2) {
        sums.plain += __shfl_xor_sync(0xFFFFFFFF, sums.plain, distance);
        sums.product += __shfl_xor_sync(0xFFFFFFFF, sums.product, distance);
    }
    all[threadIdx.x] = sums;
    __syncthreads();
    for (int warp = 1; (int)threadIdx.x < width && warp < RL_BLOCK / RL_WARP; warp++) {
        sums.plain += all[warp * RL_WARP + threadIdx.x].plain;
        sums.product += all[warp * RL_WARP + threadIdx.x].product;
    }
    __syncthreads(); /* before another call writes the array */
    return sums;
}

#define FOR_MY_ROWS(row, rows, width)                                                          \
    _Pragma("unroll 4")                                                                        \
    for (int64_t row = ((int64_t)blockIdx.y * RL_BLOCK + threadIdx.x) / (width); row < (rows); \
         row += (int64_t)gridDim.y * (RL_BLOCK / (width)))

/* `i` is the thread's pack in a row. */
template <class T, class S, int N> struct column_sums {
    two_sums at[N];

    __device__ void of_values(const rl_channel_args &args, int64_t i) {
        FOR_MY_ROWS(row, args.rows, args.width) {
            pack<S, N> x = pack_at<S, N>((const S *)args.x + row * args.row_stride, i);
            for (int k = 0; k < N; k++) at[k].plain += (T)x.at[k];
        }
    }

    __device__ void of_deviations(const rl_channel_args &args, int64_t i) {
        pack<S, N> centre = pack_at<S, N>(args.x, i);
        FOR_MY_ROWS(row, args.rows, args.width) {
            pack<S, N> x = pack_at<S, N>((const S *)args.x + row * args.row_stride, i);
            for (int k = 0; k < N; k++) {
                double d = (double)(T)x.at[k] - (T)centre.at[k];
                at[k] = {at[k].plain + d, fma(d, d, at[k].product)};
            }
        }
    }

    __device__ void of_gradients(const rl_channel_args &args, int64_t i) {
        pack<T, N> mean = pack_at<T, N>(args.mean, i), scale = pack_or<T, N>(args.scale, i, 0),
                   shift = pack_or<T, N>(args.shift, i, 1);
        FOR_MY_ROWS(row, args.rows, args.width) {
            pack<S, N> x = pack_at<S, N>((const S *)args.x + row * args.row_stride, i),
                       dy = pack_at<S, N>((const S *)args.dy + row * args.row_stride, i);
            for (int k = 0; k < N; k++) {
                bool is_cut = multiply_add(x.at[k] - mean.at[k], scale.at[k], shift.at[k]) <= 0;
                double g = is_cut ? 0 : (T)dy.at[k];
                at[k] = {at[k].plain + g, fma(g, (double)(T)x.at[k] - mean.at[k], at[k].product)};
            }
        }
    }
};

template <class T, class S, int N> RL_DEVICE void sum_packs(const rl_channel_args &args) {
    int64_t i = (int64_t)blockIdx.x * args.width + threadIdx.x % args.width;
    bool exists = i * N < args.channels;
    column_sums<T, S, N> sums = {};
    if (exists && args.terms == RL_VALUES) sums.of_values(args, i);
    if (exists && args.terms == RL_DEVIATIONS) sums.of_deviations(args, i);
    if (exists && args.terms == RL_GRADIENTS) sums.of_gradients(args, i);
#pragma unroll
    for (int k = 0; k < N; k++) {
        two_sums total = add_down(sums.at[k], args.width);
        if (!exists || (int)threadIdx.x >= args.width) continue;
        args.partial[2 * blockIdx.y * args.channels + i * N + k] = total.plain;
        args.partial[(2 * blockIdx.y + 1) * args.channels + i * N + k] = total.product;
    }
}

template <class T, class S> RL_DEVICE void channel_partials(const rl_channel_args &args) {
    if (args.packed)
        sum_packs<T, S, RL_PACK>(args);
    else
        sum_packs<T, S, 1>(args);
}

template <class T> RL_DEVICE void channel_totals(const rl_channel_args &args) {
    int64_t c = (int64_t)blockIdx.x * RL_TOTALS_WIDTH + threadIdx.x % RL_TOTALS_WIDTH;
    two_sums sums = {0, 0};
    FOR_MY_ROWS(split, c < args.channels ? args.splits : 0, RL_TOTALS_WIDTH) {
        sums.plain += args.partial[2 * split * args.channels + c];
        sums.product += args.partial[(2 * split + 1) * args.channels + c];
    }
    sums = add_down(sums, RL_TOTALS_WIDTH);
    if (threadIdx.x >= RL_TOTALS_WIDTH || c >= args.channels) return;
    if (args.terms == RL_DEVIATIONS) {
        double shift = sums.plain / (double)args.rows,
               variance = sums.product / (double)args.rows - shift * shift;
        sums = {load<T>(args.x, args.dtype, c) + shift, variance < 0 ? 0 : variance};
    }
    if (args.first) store<double>(args.first, args.result_dtype, c, sums.plain);
    if (args.second) store<double>(args.second, args.result_dtype, c, sums.product);
}

RL_STORED_KERNEL_PAIR(channel_partials, rl_channel_args)
RL_KERNEL_PAIR(channel_totals, rl_channel_args)
