/* The optimizer's two passes. Each part takes its share of every parameter, so one start of the
 * threads serves the whole model. */
#include "backend/cpu/cpu.h"

#include <math.h>

enum { UNIT = 64 };

typedef struct job {
    const rl_update *update;
    const rl_segment *segments;
    int count;
    double clip;
    double *partial; /* [parts][count] */
} job;

static int parts_for(const rl_segment *segments, int count, int cost) {
    int64_t elements = 0;
    for (int i = 0; i < count; i++) elements += segments[i].count;
    return rl_parts_for(elements * cost);
}

static void square_part(const void *context, int part, int parts) {
    const job *self = context;
    for (int i = 0; i < self->count; i++) {
        const rl_segment *segment = &self->segments[i];
        self->partial[part * self->count + i] =
            rl_kernels_for(segment->dtype)
                ->grad_squares(segment, rl_share(segment->count, UNIT, part, parts));
    }
}

void rl_cpu_grad_squares(rl_device *device, const rl_segment *segments, int count,
                         double *squares) {
    int parts = parts_for(segments, count, 1);
    rl_block *scratch = rl_block_take(device, (size_t)parts * (size_t)count * sizeof(double));
    if (!scratch) return;
    job self = {.segments = segments, .count = count, .partial = scratch->data};
    rl_parallel(parts, square_part, &self);
    squares[count] = 0;
    for (int i = 0; i < count; i++) {
        squares[i] = 0;
        for (int part = 0; part < parts; part++) squares[i] += self.partial[part * count + i];
        squares[count] += squares[i];
    }
    rl_block_give(scratch);
}

static void update_part(const void *context, int part, int parts) {
    const job *self = context;
    for (int i = 0; i < self->count; i++) {
        const rl_segment *segment = &self->segments[i];
        rl_span span = rl_share(segment->count, UNIT, part, parts);
        if (span.begin < span.end)
            rl_kernels_for(segment->dtype)->update(self->update, segment, self->clip, span);
    }
}

void rl_cpu_update(rl_device *device, const rl_update *update, const rl_segment *segments,
                   int count) {
    (void)device;
    job self = {update, segments, count, .clip = 1};
    if (isfinite(update->clip_norm)) {
        double ratio = update->clip_norm / (sqrt(*update->total_squares) + 1e-6);
        self.clip = ratio >= 1 ? 1 : ratio;
    }
    for (int i = 0; i < count; i++) ++*segments[i].steps;
    rl_parallel(parts_for(segments, count, 4), update_part, &self);
}

static void round_part(const void *context, int part, int parts) {
    const rl_rounding *rounding = context;
    rl_this_cpu.narrow->round_stochastically(rounding,
                                             rl_share(rounding->count, UNIT, part, parts));
}

void rl_cpu_round_stochastically(rl_device *device, const rl_rounding *rounding) {
    (void)device;
    rl_parallel(rl_parts_for(rounding->count * 4), round_part, rounding);
}
