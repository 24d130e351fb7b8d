/* The optimizer's arithmetic. One loop unscales, clips, updates and writes the half-precision copy,
 * so each array passes through the processor once. */
#include "backend/cpu/kernels/noise.h"

INLINE vec add_square(vec sum, vec x) { return multiply_add(x, x, sum); }

static double grad_squares(const rl_segment *segment, rl_span span) {
    enum { RUN = 512 };
    real unscale = (real)segment->unscale;
    double total = 0;
    for (int64_t first = span.begin; first < span.end; first += RUN) {
        vec sum = {0};
        FOR_VECTORS(
            i, left, first, RL_MIN(first + RUN, span.end),
            sum = add_square(sum, load_some(segment->grad, segment->dtype, i, left) * unscale));
        total += add_lanes(sum);
    }
    return total;
}

typedef struct update_job {
    rl_segment arrays;
    bool adam, clips_value, nesterov;
    real grad_factor, clip_value;
    real coupled_decay, kept_weight; /* the decay goes into the gradient, or shrinks the weight */
    real rate, momentum, grad_share; /* first moment = momentum * itself + grad_share * gradient */
    real beta2, square_share, root_correction, eps;
} update_job;

static update_job describe_update(const rl_update *update, const rl_segment *segment, double clip) {
    double steps = (double)*segment->steps;
    update_job job = {*segment,
                      .adam = update->rule != RL_SGD,
                      .clips_value = isfinite(update->clip_value),
                      .nesterov = update->nesterov,
                      .grad_factor = (real)(segment->unscale * clip),
                      .clip_value = (real)update->clip_value,
                      .kept_weight = 1,
                      .rate = (real)segment->lr,
                      .momentum = (real)segment->momentum};
    if (update->rule == RL_ADAMW)
        job.kept_weight = (real)(1 - segment->lr * segment->weight_decay);
    else
        job.coupled_decay = (real)segment->weight_decay;
    if (!job.adam) {
        job.grad_share = (real)(steps == 1 ? 1 : 1 - update->dampening);
        return job;
    }
    job.grad_share = (real)(1 - segment->momentum);
    job.rate = (real)(segment->lr / (1 - pow(segment->momentum, steps)));
    job.beta2 = (real)update->beta2;
    job.square_share = (real)(1 - update->beta2);
    job.root_correction = (real)(1 / sqrt(1 - pow(update->beta2, steps)));
    job.eps = (real)update->eps;
    return job;
}

/* moment = keep * moment + addition. */
INLINE vec advance_moment(void *moment, real keep, vec addition, int64_t i, int64_t left) {
    vec advanced = multiply_add(load_some(moment, REAL_DTYPE, i, left), splat(keep), addition);
    store_some(moment, REAL_DTYPE, i, left, advanced);
    return advanced;
}

INLINE vec update_direction(const update_job *job, vec g, int64_t i, int64_t left) {
    if (!job->arrays.moment[0]) return g;
    vec first = advance_moment(job->arrays.moment[0], job->momentum, g * job->grad_share, i, left);
    if (!job->adam) return job->nesterov ? multiply_add(first, splat(job->momentum), g) : first;
    vec second =
        advance_moment(job->arrays.moment[1], job->beta2, g * job->square_share * g, i, left);
    return first / multiply_add(root(second), splat(job->root_correction), splat(job->eps));
}

INLINE vec new_weight(reel_dtype dtype, const update_job *job, int64_t i, int64_t left) {
    vec weight = load_some(job->arrays.weight, dtype, i, left);
    vec g = load_some(job->arrays.grad, dtype, i, left) * job->grad_factor;
    if (job->clips_value) {
        vec limit = splat(job->clip_value);
        g = pick(g > limit, limit, pick(g < -limit, -limit, g));
    }
    if (job->coupled_decay != 0) g = multiply_add(weight, splat(job->coupled_decay), g);
    return multiply_add(update_direction(job, g, i, left), splat(-job->rate),
                        weight * job->kept_weight);
}

INLINE void update_at(reel_dtype dtype, const update_job *job, int64_t i, int64_t left) {
    vec weight = new_weight(dtype, job, i, left);
    store_some(job->arrays.weight, dtype, i, left, weight);
    if (job->arrays.low_copy)
        store_some(job->arrays.low_copy, job->arrays.low_dtype, i, left, weight);
}

INLINE void update_span(reel_dtype dtype, update_job job, rl_span span) {
    FOR_VECTORS(i, left, span.begin, span.end, update_at(dtype, &job, i, left));
}

static void update_stochastically(update_job job, rl_span span) {
    const rl_segment *it = &job.arrays;
    noise_buffer buffer;
    for (int64_t first = span.begin; first < span.end; first += NOISE_RUN) {
        int64_t end = RL_MIN(first + NOISE_RUN, span.end);
        const uint16_t *noise =
            make_noise(&buffer, it->parameter, *it->steps, it->first + first, end - first);
        FOR_VECTORS(i, left, first, end,
                    store_some(it->weight, REEL_BF16, i, left,
                               round_with_noise(new_weight(REEL_BF16, &job, i, left), noise,
                                                i - first, left)));
    }
}

static void update_part(const rl_update *update, const rl_segment *segment, double clip,
                        rl_span span) {
    update_job job = describe_update(update, segment, clip);
    if (RL_BITS == 32 && segment->stochastic)
        update_stochastically(job, span);
    else
        WITH_DTYPE(update_span, segment->dtype, job, span);
}
