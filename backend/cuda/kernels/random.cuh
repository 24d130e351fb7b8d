/* Random numbers as backend.h defines them: a thread for each counter. */
#include "backend/cuda/kernels/common.cuh"

#define RL_EVERYWHERE RL_DEVICE
#include "base/philox.h"

RL_DEVICE void draw_four(const rl_random_args &args, int64_t first, rl_random_bits random) {
    int bits = args.dtype == REEL_F32 ? 24 : args.dtype == REEL_F16 ? 11 : 8;
#pragma unroll
    for (int lane = 0; lane < 4; lane++)
        if (first + lane < args.count)
            store(args.out, args.dtype, first + lane,
                  (float)(random.word[lane] >> (32 - bits)) / (float)(1 << bits));
}

RL_DEVICE void draw_two(const rl_random_args &args, int64_t first, rl_random_bits random) {
    double u = rl_uniform_f64(random.word[0], random.word[1]),
           v = rl_uniform_f64(random.word[2], random.word[3]);
    if (args.distribution == RL_NORMAL) {
        double radius = sqrt(-2 * log(1 - u)), sine, cosine;
        sincospi(2 * v, &sine, &cosine);
        u = radius * cosine;
        v = radius * sine;
    }
    store(args.out, args.dtype, first, u);
    if (first + 1 < args.count) store(args.out, args.dtype, first + 1, v);
}

RL_KERNEL(draw, rl_random_args) {
    RL_FOR_EACH(i, (args.count + args.per_counter - 1) / args.per_counter) {
        rl_random_bits random = rl_philox(args.seed, 0, args.counter + i);
        if (args.per_counter == 4)
            draw_four(args, 4 * i, random);
        else
            draw_two(args, 2 * i, random);
    }
}
