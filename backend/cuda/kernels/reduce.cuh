/* Reductions, accumulated in f64 or i64. */
#include "backend/cuda/kernels/common.cuh"

/* For an extreme, `place` is the term that it came from, or -1 before there is one. */
template <class T> struct partial {
    T value;
    int64_t place;
};

template <class T> RL_DEVICE bool beats(rl_reduce_op op, T a, T b) {
    if (a != a) return b == b;
    return op == RL_REDUCE_MAX || op == RL_REDUCE_ARGMAX ? a > b : a < b;
}

template <class T> RL_DEVICE partial<T> merge(rl_reduce_op op, partial<T> a, partial<T> b) {
    if (op < RL_REDUCE_MAX) return {arithmetic(op, a.value, b.value), 0};
    if (a.place < 0 || b.place < 0) return a.place < 0 ? b : a;
    return beats(op, b.value, a.value) || (b.place < a.place && !beats(op, a.value, b.value)) ? b
                                                                                              : a;
}

RL_DEVICE double finished(const rl_reduce_args &args, double total) { return total / args.divisor; }
RL_DEVICE long long finished(const rl_reduce_args &, long long total) { return total; }

template <class T>
RL_DEVICE partial<T> reduce_terms(const rl_reduce_args &args, int64_t result, int lane) {
    partial<T> total = {(T)(args.op == RL_REDUCE_PROD), -1};
    if (result >= args.result_count) return total;
    int64_t first = offset_at(args.x.layout, result), step = (int64_t)gridDim.y * args.term_lanes;
    for (int64_t term = (int64_t)blockIdx.y * args.term_lanes + lane; term < args.term_count;
         term += step)
        total =
            merge(args.op, total,
                  {load<T>(args.x.data, args.x.dtype, first + offset_at(args.terms, term)), term});
    return total;
}

template <class T> RL_DEVICE void reduce(const rl_reduce_args &args) {
    __shared__ partial<T> totals[RL_BLOCK];
    int thread = (int)threadIdx.x, results = RL_BLOCK / args.term_lanes;
    int lane = args.terms_adjacent ? thread % args.term_lanes : thread / results;
    int mine = args.terms_adjacent ? thread / args.term_lanes : thread % results;
    int lane_distance = args.terms_adjacent ? 1 : results;
    for (int64_t first = (int64_t)blockIdx.x * results; first < args.result_count;
         first += (int64_t)gridDim.x * results) {
        partial<T> total = reduce_terms<T>(args, first + mine, lane);
        for (int half = args.term_lanes / 2; half > 0; half /= 2) {
            if (lane >= half && lane < 2 * half) totals[thread] = total;
            __syncthreads();
            if (lane < half) total = merge(args.op, total, totals[thread + half * lane_distance]);
        }
        if (args.term_lanes > 1) __syncthreads();
        if (lane > 0 || first + mine >= args.result_count) continue;
        int64_t at = offset_at(args.out.layout, first + mine) + blockIdx.y * args.split_stride;
        if (args.op >= RL_REDUCE_ARGMAX)
            ((int64_t *)args.out.data)[at] = total.place;
        else
            store<T>(args.out.data, args.out.dtype, at, finished(args, total.value));
    }
}

RL_KERNEL(reduce_real, rl_reduce_args) { reduce<double>(args); }
RL_KERNEL(reduce_integer, rl_reduce_args) { reduce<long long>(args); }
