/* Layer and RMS normalisation. A row stays in the L1 cache through its passes. */
#include "backend/cpu/kernels/simd.h"
#include "backend/device.h"

typedef struct row_job {
    int64_t rows, length;
    reel_dtype dtype, y_dtype;
    double eps;
    const void *x, *dy;
    const real *weight, *bias;
    real *mean, *inverse_std;
    void *out, *rounded;
    const real *gathered;
    double *sums; /* for each part, the weight's gradient and then the bias's */
    real *recent; /* the same, for the last few rows */
} row_job;

/* Calls an INLINE function with the dtypes of x and y known to the compiler. */
#define WITH_DTYPES(function, job, ...)                                                            \
    (is_real((job).dtype)      ? WITH_DTYPE(function, (job).y_dtype, REAL_DTYPE, job, __VA_ARGS__) \
     : (job).dtype == REEL_F16 ? function(REEL_F16, REEL_F16, job, __VA_ARGS__)                    \
                               : function(REEL_BF16, REEL_BF16, job, __VA_ARGS__))

static row_job describe_rows(const rl_row_norm *norm, reel_dtype y_dtype, const rl_view *out) {
    const int64_t *dim = norm->x.layout.shape.dim;
    return (row_job){dim[0],
                     dim[1],
                     norm->x.dtype,
                     y_dtype,
                     norm->eps,
                     norm->x.data,
                     NULL,
                     norm->weight.data,
                     norm->bias.data,
                     norm->mean.data,
                     norm->inverse_std.data,
                     out->data};
}

/* x - centre, and 0 past the row's end. */
INLINE vec deviations(reel_dtype dtype, const void *x, int64_t index, int64_t left, real centre) {
    vec values = load_some(x, dtype, index, left) - centre;
    for (int64_t lane = left; lane < LANES; lane++) values[lane] = 0;
    return values;
}

/* Of the deviations from `centre`, or of their squares. Runs keep the rounding errors small. */
INLINE double row_mean(reel_dtype dtype, const row_job *job, int64_t row, real centre,
                       bool squared) {
    enum { RUN = 512 };
    double total = 0;
    for (int64_t first = row * job->length, end = first + job->length; first < end; first += RUN) {
        vec sum = {0}, d;
        FOR_VECTORS(i, left, first, RL_MIN(first + RUN, end),
                    (d = deviations(dtype, job->x, i, left, centre), sum += squared ? d * d : d));
        total += add_lanes(sum);
    }
    return total / (double)job->length;
}

INLINE vec weighted(const row_job *job, vec x, int64_t i, int64_t left) {
    return job->weight ? x * load_some(job->weight, REAL_DTYPE, i, left) : x;
}

INLINE void normalise_at(reel_dtype y_dtype, reel_dtype dtype, const row_job *job, int64_t start,
                         int64_t i, int64_t left, real mean, real inverse_std) {
    vec y =
        weighted(job, (load_some(job->x, dtype, start + i, left) - mean) * inverse_std, i, left);
    if (job->bias) y += load_some(job->bias, REAL_DTYPE, i, left);
    store_some(job->out, y_dtype, start + i, left, y);
}

/* The mean is taken about the first element, so that a large offset costs no precision. */
INLINE void normalise_rows(reel_dtype y_dtype, reel_dtype dtype, row_job job, rl_span rows) {
    for (int64_t row = rows.begin; row < rows.end; row++) {
        int64_t start = row * job.length;
        real mean = 0;
        if (job.mean) {
            real first = is_real(dtype) ? ((const real *)job.x)[start]
                                        : load_some(job.x, dtype, start, job.length)[0];
            mean = job.mean[row] = (real)(first + row_mean(dtype, &job, row, first, false));
        }
        real inverse_std = job.inverse_std[row] =
            (real)(1 / sqrt(row_mean(dtype, &job, row, mean, true) + job.eps));
        FOR_VECTORS(i, left, 0, job.length,
                    normalise_at(y_dtype, dtype, &job, start, i, left, mean, inverse_std));
    }
}

static void row_norm_part(const void *context, int part, int parts) {
    const row_job *job = context;
    WITH_DTYPES(normalise_rows, *job, rl_share(job->rows, 1, part, parts));
}

static void row_norm(const rl_row_norm *norm, const rl_view *y) {
    row_job job = describe_rows(norm, y->dtype, y);
    rl_parallel(rl_parts_for(job.rows * job.length), row_norm_part, &job);
}

/* With n = (x - mean) * inverse_std and g = dy * weight,
 *     dx = inverse_std * (g - mean(g) - n mean(g n)),
 * where RMS norm has no mean(g). */
typedef struct row_gradient {
    int64_t start;
    real mean, inverse_std;
    vec sum, product; /* of g and g n: by lane in the first pass, and their means in the second */
} row_gradient;

INLINE void add_to_reals(real *totals, int64_t i, vec x) {
    store(totals + i, load(totals + i) + x);
}

INLINE void gather_at(reel_dtype y_dtype, reel_dtype dtype, const row_job *job, row_gradient *r,
                      int64_t i, int64_t left) {
    vec n = deviations(dtype, job->x, r->start + i, left, r->mean) * r->inverse_std;
    vec dy = load_some(job->dy, y_dtype, r->start + i, left), g = weighted(job, dy, i, left);
    r->sum += g;
    r->product = multiply_add(g, n, r->product);
    add_to_reals(job->recent, 2 * i, dy * n);
    add_to_reals(job->recent, 2 * i + LANES, dy);
}

INLINE void row_gradient_at(reel_dtype y_dtype, reel_dtype dtype, const row_job *job,
                            const row_gradient *r, int64_t i, int64_t left) {
    vec n = (load_some(job->x, dtype, r->start + i, left) - r->mean) * r->inverse_std;
    vec g = weighted(job, load_some(job->dy, y_dtype, r->start + i, left), i, left);
    vec dx = (g - r->sum - n * r->product) * r->inverse_std;
    if (job->gathered) dx += load_some(job->gathered, REAL_DTYPE, r->start + i, left);
    store_some(job->out, dtype, r->start + i, left, dx);
    if (job->rounded) store_some(job->rounded, y_dtype, r->start + i, left, dx);
}

INLINE void row_gradients(reel_dtype y_dtype, reel_dtype dtype, row_job job, rl_span rows) {
    for (int64_t row = rows.begin; row < rows.end; row++) {
        row_gradient r = {row * job.length, job.mean ? job.mean[row] : 0, job.inverse_std[row]};
        FOR_VECTORS(i, left, 0, job.length, gather_at(y_dtype, dtype, &job, &r, i, left));
        r.sum = splat(job.mean ? add_lanes(r.sum) / (real)job.length : 0);
        r.product = splat(add_lanes(r.product) / (real)job.length);
        FOR_VECTORS(i, left, 0, job.length, row_gradient_at(y_dtype, dtype, &job, &r, i, left));
    }
}

/* The sums of one part: a vector of the weight's, then one of the bias's, and so on. */
static int64_t row_sums_size(int64_t length) { return 2 * rl_round_up(length, 16); }

static void row_norm_grad_part(const void *context, int part, int parts) {
    enum { RUN = 64 };
    row_job job = *(const row_job *)context;
    int64_t count = row_sums_size(job.length);
    job.sums += part * count;
    job.recent += part * count;
    memset(job.sums, 0, (size_t)count * sizeof *job.sums);
    rl_span rows = rl_share(job.rows, 1, part, parts);
    for (int64_t first = rows.begin; first < rows.end; first += RUN) {
        memset(job.recent, 0, (size_t)count * sizeof *job.recent);
        WITH_DTYPES(row_gradients, job, ((rl_span){first, RL_MIN(first + RUN, rows.end)}));
        for (int64_t i = 0; i < count; i++) job.sums[i] += job.recent[i];
    }
}

static void add_up_parts(const row_job *job, int parts, const double *sums, real *totals) {
    for (int64_t i = 0; totals && i < job->length; i++) {
        double total = 0;
        for (int part = 0; part < parts; part++)
            total += sums[part * row_sums_size(job->length) + i + i / LANES * LANES];
        totals[i] = (real)total;
    }
}

static void row_norm_grad(rl_device *device, const rl_row_norm *norm,
                          const rl_row_norm_grad *grad) {
    row_job job = describe_rows(norm, grad->dy.dtype, &grad->dx);
    int parts = rl_parts_for(2 * job.rows * job.length);
    int64_t count = parts * row_sums_size(job.length);
    rl_block *scratch = rl_block_take(device, (size_t)count * (sizeof(double) + sizeof(real)));
    if (!scratch) return;
    job.dy = grad->dy.data;
    job.gathered = grad->gathered.data;
    job.rounded = grad->rounded_dx.data;
    job.sums = scratch->data;
    job.recent = (real *)(job.sums + count);
    rl_parallel(parts, row_norm_grad_part, &job);
    add_up_parts(&job, parts, job.sums, grad->d_weight.data);
    add_up_parts(&job, parts, job.sums + LANES, grad->d_bias.data);
    rl_block_give(scratch);
}
