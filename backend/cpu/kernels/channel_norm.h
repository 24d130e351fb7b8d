/* The passes of batch normalisation over a [rows, channels] matrix. */
#include "backend/cpu/kernels/simd.h"
#include "backend/device.h"

/* A copy of this lives in registers, where the compiler knows that no store can change it. */
typedef struct norm_job {
    int64_t rows, channels;
    reel_dtype dtype;
    bool relu;
    const void *x, *dy;
    const real *mean, *scale, *shift, *slope, *offset;
    void *out;
    double *sums; /* for each part, two for each channel */
} norm_job;

static norm_job describe_norm(const rl_channel_norm *norm) {
    const int64_t *dim = norm->x.layout.shape.dim;
    return (norm_job){dim[0], dim[1],          norm->x.dtype,    norm->relu,      norm->x.data,
                      NULL,   norm->mean.data, norm->scale.data, norm->shift.data};
}

INLINE vec per_channel(const real *values, int64_t channel, int64_t left) {
    return load_some(values, REAL_DTYPE, channel, left);
}

INLINE vec centred(reel_dtype dtype, const norm_job *job, int64_t row, int64_t c, int64_t left) {
    return load_some(job->x, dtype, row * job->channels + c, left) -
           per_channel(job->mean, c, left);
}

INLINE vec normalised(const norm_job *job, vec centred_x, int64_t c, int64_t left) {
    return multiply_add(centred_x, per_channel(job->scale, c, left),
                        per_channel(job->shift, c, left));
}

/* ReLU's mask is computed again from x, which costs less than reading y. */
INLINE vec gradient_before_relu(reel_dtype dtype, const norm_job *job, vec centred_x, int64_t row,
                                int64_t c, int64_t left) {
    vec dy = load_some(job->dy, dtype, row * job->channels + c, left);
    return job->relu ? pick(normalised(job, centred_x, c, left) <= 0, (vec){0}, dy) : dy;
}

enum { SUM_RUN = 32 };

INLINE void add_to_doubles(double *totals, vec x, int64_t left) {
#pragma omp simd
    for (int64_t lane = 0; lane < left; lane++) totals[lane] += x[lane];
}

/* Adds g and g * (x - mean) over some rows to `sums`. With no dy, g is x - mean too. */
INLINE void sum_strip(reel_dtype dtype, const norm_job *job, rl_span rows, int64_t c, int64_t left,
                      double *sums) {
    vec sum = {0}, product = {0};
    for (int64_t row = rows.begin; row < rows.end; row++) {
        /* A strip skips through memory, so the processor would not fetch the next run itself. */
        prefetch(job->x, dtype, (row + SUM_RUN) * job->channels + c);
        if (job->dy) prefetch(job->dy, dtype, (row + SUM_RUN) * job->channels + c);
        vec x = centred(dtype, job, row, c, left);
        vec g = job->dy ? gradient_before_relu(dtype, job, x, row, c, left) : x;
        sum += g;
        product = multiply_add(g, x, product);
    }
    add_to_doubles(sums + c, sum, left);
    add_to_doubles(sums + job->channels + c, product, left);
}

/* Short runs are summed as `real` and then added in f64, so errors do not grow with the batch. */
INLINE void sum_rows(reel_dtype dtype, norm_job job, rl_span rows, double *sums) {
    for (int64_t row = rows.begin; row < rows.end; row += SUM_RUN) {
        rl_span run = {row, RL_MIN(row + SUM_RUN, rows.end)};
        FOR_VECTORS(c, left, 0, job.channels, sum_strip(dtype, &job, run, c, left, sums));
    }
}

/* A gap keeps two parts' sums out of one cache line. */
static int64_t sums_per_part(const norm_job *job) { return 2 * job->channels + 16; }

static void sum_part(const void *context, int part, int parts) {
    const norm_job *job = context;
    double *sums = job->sums + part * sums_per_part(job);
    memset(sums, 0, 2 * (size_t)job->channels * sizeof *sums);
    WITH_DTYPE(sum_rows, job->dtype, *job, rl_share(job->rows, 1, part, parts), sums);
}

/* The block holds the totals: those of g, then those of g * (x - mean). */
static rl_block *sum_columns(rl_device *device, norm_job job) {
    int parts = rl_parts_for(job.rows * job.channels);
    rl_block *block = rl_block_take(device, (size_t)(parts * sums_per_part(&job)) * sizeof(double));
    if (!block) return NULL;
    job.sums = block->data;
    rl_parallel(parts, sum_part, &job);
    for (int part = 1; part < parts; part++)
        for (int64_t i = 0; i < 2 * job.channels; i++)
            job.sums[i] += job.sums[part * sums_per_part(&job) + i];
    return block;
}

static void guess_mean(const rl_view *x, real *guess) {
    enum { SAMPLES = 32 };
    int64_t rows = x->layout.shape.dim[0], channels = x->layout.shape.dim[1],
            samples = RL_MIN(rows, SAMPLES);
    for (int64_t c = 0; c < channels; c += LANES) {
        vec sum = {0};
        for (int64_t i = 0; i < samples; i++)
            sum += load_some(x->data, x->dtype, (i * rows / samples) * channels + c, channels - c) /
                   (real)samples;
        store_some(guess, REAL_DTYPE, c, channels - c, sum);
    }
}

/* One pass, about a guess at the mean: E[d^2] - E[d]^2 cancels little when E[d] is near 0. */
static void channel_moments(rl_device *device, const rl_view *x, const rl_view *mean,
                            const rl_view *variance) {
    guess_mean(x, mean->data);
    norm_job job = describe_norm(&(rl_channel_norm){*x, *mean});
    rl_block *block = sum_columns(device, job);
    if (!block) return;
    const double *sums = block->data;
    for (int64_t c = 0; c < job.channels; c++) {
        double error = sums[c] / (double)job.rows,
               spread = sums[job.channels + c] / (double)job.rows - error * error;
        ((real *)mean->data)[c] = (real)(job.mean[c] + error);
        ((real *)variance->data)[c] = (real)(spread < 0 ? 0 : spread);
    }
    rl_block_give(block);
}

static void channel_sums(rl_device *device, const rl_channel_norm *norm, const rl_view *dy,
                         const rl_view *sum, const rl_view *centred_sum) {
    norm_job job = describe_norm(norm);
    job.dy = dy->data;
    rl_block *block = sum_columns(device, job);
    if (!block) return;
    const double *sums = block->data;
    for (int64_t c = 0; c < job.channels; c++) {
        ((real *)sum->data)[c] = (real)sums[c];
        ((real *)centred_sum->data)[c] = (real)sums[job.channels + c];
    }
    rl_block_give(block);
}

INLINE vec forward_at(reel_dtype dtype, const norm_job *job, int64_t row, int64_t c, int64_t left) {
    vec y = normalised(job, centred(dtype, job, row, c, left), c, left);
    return job->relu ? rectify(y) : y;
}

INLINE vec backward_at(reel_dtype dtype, const norm_job *job, int64_t row, int64_t c,
                       int64_t left) {
    vec x = centred(dtype, job, row, c, left);
    vec through_statistics =
        multiply_add(x, per_channel(job->slope, c, left), per_channel(job->offset, c, left));
    return multiply_add(gradient_before_relu(dtype, job, x, row, c, left),
                        per_channel(job->scale, c, left), through_statistics);
}

INLINE void forward_rows(reel_dtype dtype, norm_job job, rl_span rows) {
    for (int64_t row = rows.begin; row < rows.end; row++)
        FOR_VECTORS(c, left, 0, job.channels,
                    store_some(job.out, dtype, row * job.channels + c, left,
                               forward_at(dtype, &job, row, c, left)));
}

INLINE void backward_rows(reel_dtype dtype, norm_job job, rl_span rows) {
    for (int64_t row = rows.begin; row < rows.end; row++)
        FOR_VECTORS(c, left, 0, job.channels,
                    store_some(job.out, dtype, row * job.channels + c, left,
                               backward_at(dtype, &job, row, c, left)));
}

static void norm_forward_part(const void *context, int part, int parts) {
    const norm_job *job = context;
    WITH_DTYPE(forward_rows, job->dtype, *job, rl_share(job->rows, 1, part, parts));
}

static void norm_backward_part(const void *context, int part, int parts) {
    const norm_job *job = context;
    WITH_DTYPE(backward_rows, job->dtype, *job, rl_share(job->rows, 1, part, parts));
}

static void channel_norm(const rl_channel_norm *norm, const rl_view *y) {
    norm_job job = describe_norm(norm);
    job.out = y->data;
    rl_parallel(rl_parts_for(job.rows * job.channels), norm_forward_part, &job);
}

static void channel_norm_grad(const rl_channel_norm *norm, const rl_view *dy, const rl_view *slope,
                              const rl_view *offset, const rl_view *dx) {
    norm_job job = describe_norm(norm);
    job.dy = dy->data;
    job.slope = slope->data;
    job.offset = offset->data;
    job.out = dx->data;
    rl_parallel(rl_parts_for(job.rows * job.channels), norm_backward_part, &job);
}
