/* The statistics of softmax, in one pass: a language model's logits are far larger than the cache.
 */
#include "backend/cuda/kernels/packs.cuh"

/* A NaN is passed over here, and reaches the result through the sum. */
struct larger {
    template <class T> __device__ T operator()(T a, T b) const { return b > a ? b : a; }
};

/* The sum is of exp(x - max), and is scaled down whenever the maximum rises. */
template <class T> struct running_softmax {
    T max, sum;

    template <class S, int N> __device__ void add(pack<S, N> x) {
        T before = max, terms = 0;
        for (int k = 0; k < N; k++) max = larger()(max, (T)x.at[k]);
        T centre = max == -infinity() ? 0 : max;
        for (int k = 0; k < N; k++) terms += exponential(x.at[k] - centre);
        sum = multiply_add(sum, exponential(before - centre), terms);
    }
};

template <class T, class S>
RL_DEVICE running_softmax<T> my_share(const rl_softmax_args &args, const S *row) {
    enum { N = 16 / sizeof(S) };
    int64_t lane = threadIdx.x % args.lanes, packs = args.packed ? args.length / N : 0;
    running_softmax<T> mine = {-infinity(), 0};
    auto add = [&](int64_t, auto x) { mine.add(x); };
    read_ahead<4>(
        {lane, packs, args.lanes}, [&](int64_t i) { return pack_at<S, N>(row, i); }, add);
    read_ahead<4>(
        {packs * N + lane, args.length, args.lanes},
        [&](int64_t i) { return pack_at<S, 1>(row, i); }, add);
    return mine;
}

template <class T, class S> RL_DEVICE void softmax_stats(const rl_softmax_args &args) {
    int64_t row = ((int64_t)blockIdx.x * RL_BLOCK + threadIdx.x) / args.lanes;
    running_softmax<T> mine = {-infinity(), 0};
    if (row < args.rows) mine = my_share<T>(args, (const S *)args.x + row * args.row_stride);
    T max = combine_lanes(mine.max, args.lanes, larger());
    T sum = combine_lanes(mine.sum * exponential(mine.max - max), args.lanes, plus());
    if (threadIdx.x % args.lanes > 0 || row >= args.rows) return;
    ((T *)args.max)[row] = max;
    ((T *)args.sum)[row] = args.length > 0 ? sum : 0;
}

RL_STORED_KERNEL_PAIR(softmax_stats, rl_softmax_args)
