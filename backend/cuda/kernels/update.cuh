/* The optimizer's passes. Whether to update, the clipping factor and the step counts are all read
 * from device memory, so the host never waits for them. */
#include "backend/cuda/kernels/common.cuh"

#define RL_EVERYWHERE RL_DEVICE
#include "base/stochastic.h"

struct chunk {
    int segment;
    int64_t begin, end; /* for this thread, in steps of RL_BLOCK */
};

RL_DEVICE chunk my_chunk(const rl_update_args &args) {
    int segment = 0;
    while ((int)blockIdx.x >= args.first_block[segment + 1]) segment++;
    int64_t begin = (int64_t)(blockIdx.x - args.first_block[segment]) * RL_UPDATE_CHUNK;
    return {segment, begin + threadIdx.x,
            smaller(begin + RL_UPDATE_CHUNK, args.segment[segment].count)};
}

template <class T> RL_DEVICE T square_chunk(const rl_segment &segment, chunk mine) {
    T sum = 0;
    read_ahead<8>(
        {mine.begin, mine.end, RL_BLOCK},
        [&](int64_t i) { return load<T>(segment.grad, segment.dtype, i); },
        [&](int64_t, T g) {
            g *= (T)segment.unscale;
            sum = multiply_add(g, g, sum);
        });
    return sum;
}

RL_KERNEL(square_partials, rl_update_args) {
    chunk mine = my_chunk(args);
    const rl_segment &segment = args.segment[mine.segment];
    double sum = segment.dtype == REEL_F64 ? square_chunk<double>(segment, mine)
                                           : square_chunk<float>(segment, mine);
    sum = combine_lanes(sum, RL_BLOCK, plus());
    if (threadIdx.x == 0) args.partial[blockIdx.x] = sum;
}

/* A block for each segment. */
RL_KERNEL(square_totals, rl_update_args) {
    double sum = 0;
    for (int i = args.first_block[blockIdx.x] + (int)threadIdx.x;
         i < args.first_block[blockIdx.x + 1]; i += RL_BLOCK)
        sum += args.partial[i];
    sum = combine_lanes(sum, RL_BLOCK, plus());
    if (threadIdx.x == 0) args.squares[blockIdx.x] = sum;
}

/* One block, before `update`, whose many blocks all read the counts. */
RL_KERNEL(count_steps, rl_update_args) {
    if (!args.fault->raised && (int)threadIdx.x < args.count) ++*args.segment[threadIdx.x].steps;
    if (args.fault->raised && threadIdx.x == 0 && args.is_first_launch) ++*args.update.refusals;
}

/* What takes f64 powers and roots, which one thread works out for its block. */
struct factors {
    double grad, grad_share, rate, root_correction;
};

RL_DEVICE factors factors_for(const rl_update &update, const rl_segment &segment) {
    double steps = (double)*segment.steps;
    factors f = {segment.unscale, steps == 1 ? 1 : 1 - update.dampening, segment.lr, 1};
    if (update.clip_norm < infinity()) {
        double ratio = update.clip_norm / (sqrt(*update.total_squares) + 1e-6);
        f.grad *= ratio >= 1 ? 1 : ratio;
    }
    if (update.rule == RL_SGD) return f;
    return {f.grad, 1 - segment.momentum, segment.lr / (1 - pow(segment.momentum, steps)),
            1 / sqrt(1 - pow(update.beta2, steps))};
}

/* The noise of one chunk. A counter serves adjacent elements, which go to different threads, so the
 * block makes it together. Every thread must call `fill`. */
struct chunk_noise {
    uint32_t words[(RL_UPDATE_CHUNK + RL_NOISE_PER_COUNTER) / 2];

    /* `first` is the place of the chunk's first element in its parameter. */
    __device__ void fill(int parameter, int64_t step, int64_t first, int64_t count) {
        int64_t needed = first % RL_NOISE_PER_COUNTER + count;
        for (int i = (int)threadIdx.x; i * RL_NOISE_PER_COUNTER < needed; i += RL_BLOCK) {
            rl_random_bits random =
                rl_rounding_noise(parameter, step, first / RL_NOISE_PER_COUNTER + i);
            for (int word = 0; word < 4; word++) words[4 * i + word] = random.word[word];
        }
        __syncthreads();
    }

    /* Writes to[i]. to[0] has the place `origin`. */
    __device__ void store(void *to, int64_t origin, int64_t i, float value) const {
        int at = (int)((origin & (RL_NOISE_PER_COUNTER - 1)) + (i & (RL_UPDATE_CHUNK - 1)));
        uint16_t noise = (uint16_t)(words[at >> 1] >> 16 * (at & 1));
        ((uint16_t *)to)[i] = rl_round_with_noise(__float_as_uint(value), noise);
    }
};
static_assert((RL_UPDATE_CHUNK & (RL_UPDATE_CHUNK - 1)) == 0, "a chunk's size is a power of two");

RL_KERNEL(round_stochastically, rl_rounding) {
    __shared__ chunk_noise noise;
    int64_t begin = (int64_t)blockIdx.x * RL_UPDATE_CHUNK;
    int64_t end = smaller(begin + RL_UPDATE_CHUNK, args.count);
    noise.fill(args.parameter, args.step, begin, end - begin);
    for (int64_t i = begin + threadIdx.x; i < end; i += RL_BLOCK)
        noise.store(args.to, 0, i, ((const float *)args.from)[i]);
}

template <class T> struct element { T weight, grad, m, v; };

/* The rule for one parameter, with its numbers in the type that it computes in. */
template <class T> struct descent {
    T grad_factor, limit, coupled_decay, kept, momentum, grad_share;
    T beta2, square_share, eps, root_correction, rate;
    T *first, *second;
    bool nesterov;

    __device__ descent(const rl_update &update, const rl_segment &segment, const factors &f)
        : grad_factor((T)f.grad), limit((T)update.clip_value),
          coupled_decay(update.rule == RL_ADAMW ? 0 : (T)segment.weight_decay),
          kept(update.rule == RL_ADAMW ? (T)(1 - segment.lr * segment.weight_decay) : 1),
          momentum((T)segment.momentum), grad_share((T)f.grad_share), beta2((T)update.beta2),
          square_share((T)(1 - update.beta2)), eps((T)update.eps),
          root_correction((T)f.root_correction), rate((T)f.rate), first((T *)segment.moment[0]),
          second((T *)segment.moment[1]), nesterov(update.nesterov) {}

    __device__ element<T> read(const rl_segment &segment, int64_t i) const {
        return {load<T>(segment.weight, segment.dtype, i), load<T>(segment.grad, segment.dtype, i),
                first ? first[i] : 0, second ? second[i] : 0};
    }

    /* Stores the moments, and returns the new weight. */
    __device__ T step(element<T> e, int64_t i) const {
        T g = e.grad * grad_factor;
        g = g > limit ? limit : g < -limit ? -limit : g;
        if (coupled_decay != 0) g = multiply_add(e.weight, coupled_decay, g);
        T direction = g;
        if (first) first[i] = direction = e.m = multiply_add(e.m, momentum, g * grad_share);
        if (first && nesterov) direction = multiply_add(e.m, momentum, g);
        if (second) {
            second[i] = e.v = multiply_add(e.v, beta2, g * square_share * g);
            direction = e.m / multiply_add(root(e.v), root_correction, eps);
        }
        return multiply_add(direction, -rate, e.weight * kept);
    }
};

template <class T>
RL_DEVICE void update_chunk(const descent<T> &rule, const rl_segment &segment,
                            const chunk_noise &noise, chunk mine) {
    read_ahead<16 / sizeof(T)>(
        {mine.begin, mine.end, RL_BLOCK}, [&](int64_t i) { return rule.read(segment, i); },
        [&](int64_t i, element<T> e) {
            T weight = rule.step(e, i);
            if (sizeof(T) == 4 && segment.stochastic)
                noise.store(segment.weight, segment.first, i, (float)weight);
            else
                store(segment.weight, segment.dtype, i, weight);
            if (segment.low_copy) store(segment.low_copy, segment.low_dtype, i, weight);
        });
}

RL_KERNEL(update, rl_update_args) {
    __shared__ factors shared;
    __shared__ chunk_noise noise;
    if (args.fault->raised) return;
    chunk mine = my_chunk(args);
    const rl_segment &segment = args.segment[mine.segment];
    if (threadIdx.x == 0) shared = factors_for(args.update, segment);
    __syncthreads();
    int64_t begin = mine.begin - threadIdx.x;
    if (segment.stochastic)
        noise.fill(segment.parameter, *segment.steps, segment.first + begin, mine.end - begin);
    if (segment.dtype == REEL_F64)
        update_chunk(descent<double>(args.update, segment, shared), segment, noise, mine);
    else
        update_chunk(descent<float>(args.update, segment, shared), segment, noise, mine);
}
