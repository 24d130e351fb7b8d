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

RL_DEVICE steps my_rows(int64_t rows, int width) {
    return {(int64_t)(blockIdx.y * RL_BLOCK + threadIdx.x) / width, rows,
            (int64_t)gridDim.y * (RL_BLOCK / width)};
}

template <class T, class S, int N> struct column_sums {
    const rl_channel_args &args;
    int64_t i; /* the thread's pack in a row */
    two_sums at[N];

    __device__ pack<S, N> in_row(const void *matrix, int64_t row) const {
        return pack_at<S, N>((const S *)matrix + row * args.row_stride, i);
    }

    __device__ void of_values() {
        read_ahead<8>(
            my_rows(args.rows, args.width), [&](int64_t row) { return in_row(args.x, row); },
            [&](int64_t, pack<S, N> x) {
                for (int k = 0; k < N; k++) at[k].plain += (T)x.at[k];
            });
    }

    __device__ void of_deviations() {
        pack<S, N> centre = in_row(args.x, 0);
        read_ahead<16 / sizeof(T)>(
            my_rows(args.rows, args.width), [&](int64_t row) { return in_row(args.x, row); },
            [&](int64_t, pack<S, N> x) {
                for (int k = 0; k < N; k++) {
                    double d = (double)(T)x.at[k] - (T)centre.at[k];
                    at[k] = {at[k].plain + d, fma(d, d, at[k].product)};
                }
            });
    }

    __device__ void of_gradients() {
        typedef value_and_gradient<S, S, N> both;
        pack<T, N> mean = pack_at<T, N>(args.mean, i), scale = pack_or<T, N>(args.scale, i, 0),
                   shift = pack_or<T, N>(args.shift, i, 1);
        read_ahead<16 / sizeof(T)>(
            my_rows(args.rows, args.width),
            [&](int64_t row) {
                return both{in_row(args.x, row), in_row(args.dy, row)};
            },
            [&](int64_t, both in) {
                for (int k = 0; k < N; k++) {
                    T x = in.x.at[k];
                    bool is_cut = multiply_add(x - mean.at[k], scale.at[k], shift.at[k]) <= 0;
                    double g = is_cut ? 0 : (T)in.dy.at[k];
                    at[k] = {at[k].plain + g, fma(g, (double)x - mean.at[k], at[k].product)};
                }
            });
    }
};

template <class T, class S, int N, bool PLAIN>
RL_DEVICE void sum_packs(const rl_channel_args &args) {
    int64_t i = (int64_t)blockIdx.x * args.width + threadIdx.x % args.width;
    bool exists = i * N < args.channels;
    column_sums<T, S, N> sums = {args, i, {}};
    if (exists && PLAIN) sums.of_values();
    if (exists && !PLAIN && args.terms == RL_DEVIATIONS) sums.of_deviations();
    if (exists && !PLAIN && args.terms == RL_GRADIENTS) sums.of_gradients();
#pragma unroll
    for (int k = 0; k < N; k++) {
        two_sums total = add_down(sums.at[k], args.width);
        if (!exists || (int)threadIdx.x >= args.width) continue;
        args.partial[2 * blockIdx.y * args.channels + i * N + k] = total.plain;
        args.partial[(2 * blockIdx.y + 1) * args.channels + i * N + k] = total.product;
    }
}

template <class T, class S> RL_DEVICE void channel_partials(const rl_channel_args &args) {
    args.packed ? sum_packs<T, S, RL_PACK, false>(args) : sum_packs<T, S, 1, false>(args);
}

/* RL_VALUES has a kernel of its own, which needs fewer registers. */
template <class T, class S> RL_DEVICE void column_partials(const rl_channel_args &args) {
    args.packed ? sum_packs<T, S, RL_PACK, true>(args) : sum_packs<T, S, 1, true>(args);
}

template <class T> RL_DEVICE void channel_totals(const rl_channel_args &args) {
    int64_t c = (int64_t)blockIdx.x * RL_TOTALS_WIDTH + threadIdx.x % RL_TOTALS_WIDTH;
    two_sums sums = {0, 0};
    read_ahead<4>(
        my_rows(c < args.channels ? args.splits : 0, RL_TOTALS_WIDTH),
        [&](int64_t split) {
            const double *share = args.partial + 2 * split * args.channels;
            return two_sums{share[c], share[args.channels + c]};
        },
        [&](int64_t, two_sums share) {
            sums = {sums.plain + share.plain, sums.product + share.product};
        });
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
RL_STORED_KERNEL_PAIR(column_partials, rl_channel_args)
RL_KERNEL_PAIR(channel_totals, rl_channel_args)
