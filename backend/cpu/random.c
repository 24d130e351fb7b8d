/* Filling memory with Philox's draws, which are the same at any thread count. */
#include "backend/cpu/tiles.h"
#include "base/philox.h"

#include <math.h>

typedef struct job {
    rl_distribution distribution;
    uint64_t seed, counter;
    rl_view out;
} job;

/* Keeping only as many bits as the dtype has means that no value rounds up to 1. */
static void uniform_floats(const job *self, uint64_t counter, int64_t count, float *values) {
    int bits = self->out.dtype == REEL_F32 ? 24 : self->out.dtype == REEL_F16 ? 11 : 8;
    float unit = ldexpf(1, -bits);
    for (int64_t i = 0; i < count; i += 4) {
        rl_random_bits random = rl_philox(self->seed, 0, counter++);
        for (int lane = 0; lane < 4; lane++)
            values[i + lane] = (float)(random.word[lane] >> (32 - bits)) * unit;
    }
}

static void draw_doubles(const job *self, uint64_t counter, int64_t count, double *values) {
    for (int64_t i = 0; i < count; i += 2) {
        rl_random_bits random = rl_philox(self->seed, 0, counter++);
        double u = rl_uniform_f64(random.word[0], random.word[1]),
               v = rl_uniform_f64(random.word[2], random.word[3]);
        if (self->distribution == RL_NORMAL) { /* Box and Muller */
            double radius = sqrt(-2 * log(1 - u));
            u = radius * cos(2 * M_PI * v);
            v = radius * sin(2 * M_PI * v);
        }
        values[i] = u;
        values[i + 1] = v;
    }
}

static void draw_part(const void *context, int part, int parts) {
    const job *self = context;
    int per_counter = rl_draws_per_counter(self->distribution, self->out.dtype);
    rl_span span = rl_share(self->out.layout.shape.dim[0], RL_TILE, part, parts);
    for (int64_t first = span.begin; first < span.end; first += RL_TILE) {
        int64_t count = RL_MIN(span.end - first, RL_TILE);
        uint64_t counter = self->counter + (uint64_t)(first / per_counter);
        double doubles[RL_TILE];
        float floats[RL_TILE];
        if (per_counter == 4) {
            uniform_floats(self, counter, count, floats);
        } else {
            draw_doubles(self, counter, count, doubles);
            rl_this_cpu.narrow->convert(floats, REEL_F32, doubles, REEL_F64, count);
        }
        rl_store_tile(&self->out, first, count,
                      self->out.dtype == REEL_F64 ? (void *)doubles : floats);
    }
}

void rl_cpu_random(rl_device *device, rl_distribution distribution, uint64_t seed, uint64_t counter,
                   const rl_view *out) {
    (void)device;
    int64_t count = rl_numel(&out->layout.shape);
    job self = {
        distribution, seed, counter, {out->data, out->dtype, rl_row_major(&REEL_SHAPE(count))}};
    rl_parallel(rl_parts_for(8 * count), draw_part, &self);
}
