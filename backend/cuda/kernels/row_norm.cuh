/* Layer and RMS normalisation, and their gradients. A warp or a block takes a row, and reads it
 * more than once: after the first time it comes from the cache. S is the type of x, and Y that of
 * y. */
#include "backend/cuda/kernels/packs.cuh"

/* A row, in packs. One beyond the last has none, and only joins in its block's barriers. */
struct row_span {
    int64_t row, first, packs;
};

template <int N> RL_DEVICE row_span my_row(const rl_row_norm_args &args, int64_t tile) {
    int64_t row = (tile * RL_BLOCK + threadIdx.x) / args.lanes, packs = args.length / N;
    return {row, row * packs, row < args.rows ? packs : 0};
}

/* use(i, read(place)) for each of the thread's packs, where `i` counts from the row's start. */
template <class Read, class Use>
RL_DEVICE void along_row(const rl_row_norm_args &args, row_span span, Read read, Use use) {
    read_ahead<3>(
        {threadIdx.x % args.lanes, span.packs, args.lanes},
        [&](int64_t i) { return read(span.first + i); }, use);
}

template <class T> RL_DEVICE T row_mean(const rl_row_norm_args &args, T sum) {
    return combine_lanes(sum, args.lanes, plus()) / (T)args.length;
}

template <class T, class S, class Y, int N> struct row_forward {
    template <class Use>
    RL_DEVICE void each_pack(const rl_row_norm_args &args, row_span span, Use use) {
        along_row(
            args, span, [&](int64_t at) { return pack_at<S, N>(args.x, at); }, use);
    }

    /* The second pass sums the distances from a first estimate of the mean, so nothing large
     * cancels, and their own mean corrects that estimate's rounding. */
    RL_DEVICE void find_moments(const rl_row_norm_args &args, row_span span, T &mean, T &variance) {
        T sum = 0, distances = 0, squares = 0;
        if (args.mean)
            each_pack(args, span, [&](int64_t, pack<S, N> x) {
                for (int k = 0; k < N; k++) sum += x.at[k];
            });
        mean = args.mean ? row_mean(args, sum) : 0;
        each_pack(args, span, [&](int64_t, pack<S, N> x) {
            for (int k = 0; k < N; k++) {
                T distance = x.at[k] - mean;
                distances += distance;
                squares = multiply_add(distance, distance, squares);
            }
        });
        T error = args.mean ? row_mean(args, distances) : 0;
        mean += error;
        variance = row_mean(args, squares) - error * error;
        if (variance < 0) variance = 0;
    }

    RL_DEVICE void run(const rl_row_norm_args &args) {
        row_span span = my_row<N>(args, blockIdx.x);
        T mean, variance;
        find_moments(args, span, mean, variance);
        T inverse_std = 1 / root(variance + (T)args.eps);
        each_pack(args, span, [&](int64_t i, pack<S, N> x) {
            pack<T, N> weight = pack_or<T, N>(args.weight, i, 1),
                       y = pack_or<T, N>(args.bias, i, -0.0F);
            for (int k = 0; k < N; k++) y.at[k] += (x.at[k] - mean) * inverse_std * weight.at[k];
            store_pack<Y>(args.out, span.first + i, y);
        });
        if (span.packs == 0 || threadIdx.x % args.lanes > 0) return;
        if (args.mean) ((T *)args.mean)[span.row] = mean;
        ((T *)args.inverse_std)[span.row] = inverse_std;
    }
};

/* With n = (x - mean) * inverse_std and g = dy * weight,
 * dx = (g - mean(g) - n * mean(g * n)) * inverse_std. RMS norm has no mean(g).
 *
 * A block takes a tile of rows. First it goes along them for their means. Then each thread goes
 * down its own columns, writes dx, and adds to the block's share of the parameters' gradients. */
template <class T, class S, class Y, int N> struct row_backward {
    struct row_facts {
        T mean, inverse_std, offset, slope;
    };

    typedef value_and_gradient<S, Y, N> both;

    RL_DEVICE both read(const rl_row_norm_args &args, int64_t at) {
        return {pack_at<S, N>(args.x, at), pack_at<Y, N>(args.dy, at)};
    }

    RL_DEVICE row_facts study_row(const rl_row_norm_args &args, row_span span) {
        row_facts row = {span.packs && args.mean ? ((const T *)args.mean)[span.row] : 0,
                         span.packs ? ((const T *)args.inverse_std)[span.row] : 0};
        T sum = 0, product = 0;
        along_row(
            args, span, [&](int64_t at) { return read(args, at); },
            [&](int64_t i, both in) {
                pack<T, N> weight = pack_or<T, N>(args.weight, i, 1);
                for (int k = 0; k < N; k++) {
                    T g = in.dy.at[k] * weight.at[k];
                    sum += g;
                    product = multiply_add(g, (in.x.at[k] - row.mean) * row.inverse_std, product);
                }
            });
        row.offset = args.mean ? row_mean(args, sum) : 0;
        row.slope = row_mean(args, product);
        return row;
    }

    struct operands : both {
        pack<T, N> gathered;
    };

    struct column {
        pack<T, N> weight, d_bias, d_weight;
    };

    RL_DEVICE void write(const rl_row_norm_args &args, int64_t at, const operands &in,
                         const row_facts &row, column &mine) {
        pack<T, N> dx = in.gathered;
        for (int k = 0; k < N; k++) {
            T n = (in.x.at[k] - row.mean) * row.inverse_std, dy = in.dy.at[k];
            dx.at[k] +=
                multiply_add(-row.slope, n, dy * mine.weight.at[k] - row.offset) * row.inverse_std;
            mine.d_bias.at[k] += dy;
            mine.d_weight.at[k] = multiply_add(dy, n, mine.d_weight.at[k]);
        }
        store_pack<S>(args.out, at, dx);
        if (args.rounded) store_pack<Y>(args.rounded, at, dx);
    }

    RL_DEVICE column go_down(const rl_row_norm_args &args, int64_t first_row, int rows, int64_t i,
                             const row_facts *facts) {
        column mine = {pack_or<T, N>(args.weight, i, 1)};
        auto place = [&](int64_t row) { return (first_row + row) * (args.length / N) + i; };
        read_ahead<sizeof(T) == 4 ? 4 : 1>(
            {0, rows, 1},
            [&](int64_t row) {
                return operands{read(args, place(row)),
                                pack_or<T, N>(args.gathered, place(row), -0.0F)};
            },
            [&](int64_t row, operands in) { write(args, place(row), in, facts[row], mine); });
        return mine;
    }

    RL_DEVICE void add_to_share(double *share, int64_t i, const pack<T, N> &terms, bool is_first) {
        pack<double, N> sums = pack_or<double, N>(is_first ? nullptr : share, i, 0);
        for (int k = 0; k < N; k++) sums.at[k] += terms.at[k];
        store_pack<double>(share, i, sums);
    }

    RL_DEVICE void run(const rl_row_norm_args &args) {
        __shared__ row_facts facts[RL_BLOCK / RL_WARP];
        int height = RL_BLOCK / args.lanes;
        for (int64_t tile = blockIdx.x; tile * height < args.rows; tile += gridDim.x) {
            row_facts row = study_row(args, my_row<N>(args, tile));
            if (threadIdx.x % args.lanes == 0) facts[threadIdx.x / args.lanes] = row;
            __syncthreads();
            int rows = (int)smaller(height, args.rows - tile * height);
            for (int64_t i = threadIdx.x; i < args.length / N; i += RL_BLOCK) {
                column mine = go_down(args, tile * height, rows, i, facts);
                if (!args.partial) continue;
                double *share = args.partial + 2 * blockIdx.x * args.length;
                add_to_share(share, i, mine.d_bias, tile == blockIdx.x);
                add_to_share(share + args.length, i, mine.d_weight, tile == blockIdx.x);
            }
            __syncthreads();
        }
    }
};

template <template <class, class, class, int> class Pass, class T, class S, class Y>
RL_DEVICE void in_packs(const rl_row_norm_args &args) {
    if (args.packed)
        Pass<T, S, Y, RL_PACK>::run(args);
    else
        Pass<T, S, Y, 1>::run(args);
}

template <template <class, class, class, int> class Pass>
RL_DEVICE void in_f32(const rl_row_norm_args &args) {
    if (args.dtype == REEL_F16)
        in_packs<Pass, float, f16, f16>(args);
    else if (args.dtype == REEL_BF16)
        in_packs<Pass, float, bf16, bf16>(args);
    else if (args.y_dtype == REEL_F16)
        in_packs<Pass, float, float, f16>(args);
    else if (args.y_dtype == REEL_BF16)
        in_packs<Pass, float, float, bf16>(args);
    else
        in_packs<Pass, float, float, float>(args);
}

RL_KERNEL(row_norm_f32, rl_row_norm_args) { in_f32<row_forward>(args); }
RL_KERNEL(row_norm_f64, rl_row_norm_args) { in_packs<row_forward, double, double, double>(args); }
RL_KERNEL(row_norm_grad_f32, rl_row_norm_args) { in_f32<row_backward>(args); }
RL_KERNEL(row_norm_grad_f64, rl_row_norm_args) {
    in_packs<row_backward, double, double, double>(args);
}
