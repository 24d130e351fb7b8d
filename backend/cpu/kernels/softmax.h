/* Each row's maximum, and its sum of exponentials. */
#include "backend/cpu/kernels/exponential.h"

typedef struct softmax_job {
    const rl_view *x;
    real *max, *sum;
} softmax_job;

/* Padded with minus infinity, which adds nothing to either. */
INLINE vec load_logits(const rl_view *x, int64_t index, int64_t left) {
    vec values = load_some(x->data, x->dtype, index, left);
    return left >= LANES ? values : pick(first_lanes(left), values, splat(-INFINITY));
}

INLINE vec keep_larger(vec best, vec x) { return pick(x > best, x, best); }

static void softmax_part(const void *context, int part, int parts) {
    enum { RUN = 1024 }; /* a long row is summed in runs, so that rounding errors stay small */
    const softmax_job *job = context;
    int64_t length = job->x->layout.shape.dim[1];
    rl_span rows = rl_share(job->x->layout.shape.dim[0], 1, part, parts);
    for (int64_t row = rows.begin; row < rows.end; row++) {
        int64_t start = row * job->x->layout.stride[0], end = start + length;
        vec best = splat(-INFINITY);
        FOR_VECTORS(i, left, start, end, best = keep_larger(best, load_logits(job->x, i, left)));
        real max = -INFINITY;
        for (int lane = 0; lane < LANES; lane++) max = RL_MAX(max, best[lane]);
        double sum = 0;
        for (int64_t first = start; first < end; first += RUN) {
            vec run = {0};
            FOR_VECTORS(i, left, first, RL_MIN(first + RUN, end),
                        run += vector_exp(load_logits(job->x, i, left) - max));
            sum += add_lanes(run);
        }
        job->max[row] = max;
        job->sum[row] = (real)sum;
    }
}

static void softmax_stats(const rl_view *x, const rl_view *max, const rl_view *sum) {
    rl_parallel(rl_parts_for(4 * rl_numel(&x->layout.shape)), softmax_part,
                &(softmax_job){x, max->data, sum->data});
}
