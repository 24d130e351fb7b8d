/* Pooling, a vector of channels at a time. */
#include "backend/cpu/kernels/simd.h"

typedef int32_t choices __attribute__((vector_size(LANES * sizeof(int32_t))));

typedef struct pool_job {
    void *x, *y;
    int32_t *choice;
    reel_dtype dtype;
    int64_t images, channels, height, width, out_height, out_width;
    rl_window window;
} pool_job;

/* One output pixel: where its window's first tap would lie in x, and which taps lie in the image.
 */
typedef struct pool_place {
    int64_t in, out;
    rl_span rows, columns;
} pool_place;

INLINE rl_span taps_inside(const rl_window *window, int axis, int64_t out, int64_t size) {
    int64_t first = out * window->stride[axis] - window->padding[axis],
            step = window->dilation[axis];
    rl_span taps = {0, window->size[axis]};
    if (first < 0) taps.begin = rl_ceil_div(-first, step);
    if (first + (taps.end - 1) * step >= size) taps.end = rl_ceil_div(size - first, step);
    return taps;
}

INLINE pool_place place_of(const pool_job *job, int64_t image, int64_t p, int64_t q) {
    const rl_window *window = &job->window;
    int64_t h = p * window->stride[0] - window->padding[0],
            w = q * window->stride[1] - window->padding[1];
    return (pool_place){((image * job->height + h) * job->width + w) * job->channels,
                        ((image * job->out_height + p) * job->out_width + q) * job->channels,
                        taps_inside(window, 0, p, job->height),
                        taps_inside(window, 1, q, job->width)};
}

INLINE int64_t tap_offset(const pool_job *job, int64_t r, int64_t s) {
    return (r * job->window.dilation[0] * job->width + s * job->window.dilation[1]) * job->channels;
}

INLINE integer tap_number(const pool_job *job, int64_t r, int64_t s) {
    return (integer)(r * job->window.size[1] + s);
}

INLINE real window_area(const pool_job *job) {
    return (real)(job->window.size[0] * job->window.size[1]);
}

INLINE void max_at(reel_dtype dtype, const pool_job *job, const pool_place *at, int64_t c,
                   int64_t left) {
    vec best = splat(-INFINITY);
    mask chosen = (mask){0} + tap_number(job, at->rows.begin, at->columns.begin);
    for (int64_t r = at->rows.begin; r < at->rows.end; r++) {
        for (int64_t s = at->columns.begin; s < at->columns.end; s++) {
            vec x = load_some(job->x, dtype, at->in + tap_offset(job, r, s) + c, left);
            mask better = (x > best) | is_nan(x);
            best = pick(better, x, best);
            chosen = (better & tap_number(job, r, s)) | (~better & chosen);
        }
    }
    choices narrow_chosen = __builtin_convertvector(chosen, choices);
    memcpy(job->choice + at->out + c, &narrow_chosen, (size_t)left * sizeof(int32_t));
    store_some(job->y, dtype, at->out + c, left, best);
}

INLINE void average_at(reel_dtype dtype, const pool_job *job, const pool_place *at, int64_t c,
                       int64_t left) {
    vec sum = {0};
    for (int64_t r = at->rows.begin; r < at->rows.end; r++)
        for (int64_t s = at->columns.begin; s < at->columns.end; s++)
            sum += load_some(job->x, dtype, at->in + tap_offset(job, r, s) + c, left);
    store_some(job->y, dtype, at->out + c, left, sum / window_area(job));
}

INLINE void pool_rows(reel_dtype dtype, pool_job job, rl_span rows) {
    for (int64_t row = rows.begin; row < rows.end; row++) {
        int64_t image = row / job.out_height, p = row % job.out_height;
        for (int64_t q = 0; q < job.out_width; q++) {
            pool_place at = place_of(&job, image, p, q);
            if (job.choice)
                FOR_VECTORS(c, left, 0, job.channels, max_at(dtype, &job, &at, c, left));
            else
                FOR_VECTORS(c, left, 0, job.channels, average_at(dtype, &job, &at, c, left));
        }
    }
}

/* Gives an output pixel's gradient to its window: added, unless no other window reaches there. */
INLINE void spread_at(reel_dtype dtype, const pool_job *job, const pool_place *at, bool add,
                      int64_t c, int64_t left) {
    vec dy = load_some(job->y, dtype, at->out + c, left);
    choices narrow_chosen = {0};
    if (job->choice)
        memcpy(&narrow_chosen, job->choice + at->out + c, (size_t)left * sizeof(int32_t));
    mask chosen = __builtin_convertvector(narrow_chosen, mask);
    for (int64_t r = at->rows.begin; r < at->rows.end; r++) {
        for (int64_t s = at->columns.begin; s < at->columns.end; s++) {
            int64_t index = at->in + tap_offset(job, r, s) + c;
            vec share = job->choice ? pick(chosen == tap_number(job, r, s), dy, (vec){0})
                                    : dy / window_area(job);
            store_some(job->x, dtype, index, left,
                       add ? share + load_some(job->x, dtype, index, left) : share);
        }
    }
}

static bool windows_tile_axis(const rl_window *window, int axis, int64_t size) {
    return window->stride[axis] == window->size[axis] && window->dilation[axis] == 1 &&
           window->padding[axis] == 0 && size % window->size[axis] == 0;
}

INLINE void spread_images(reel_dtype dtype, pool_job job, rl_span images) {
    bool add = !windows_tile_axis(&job.window, 0, job.height) ||
               !windows_tile_axis(&job.window, 1, job.width);
    size_t image_bytes = (size_t)(job.height * job.width * job.channels) * reel_dtype_size(dtype);
    for (int64_t image = images.begin; image < images.end; image++) {
        if (add) memset((char *)job.x + (size_t)image * image_bytes, 0, image_bytes);
        for (int64_t p = 0; p < job.out_height; p++) {
            for (int64_t q = 0; q < job.out_width; q++) {
                pool_place at = place_of(&job, image, p, q);
                FOR_VECTORS(c, left, 0, job.channels, spread_at(dtype, &job, &at, add, c, left));
            }
        }
    }
}

static void pool_part(const void *context, int part, int parts) {
    const pool_job *job = context;
    WITH_DTYPE(pool_rows, job->dtype, *job,
               rl_share(job->images * job->out_height, 1, part, parts));
}

static void spread_part(const void *context, int part, int parts) {
    const pool_job *job = context;
    WITH_DTYPE(spread_images, job->dtype, *job, rl_share(job->images, 1, part, parts));
}

static void run_pool(const rl_pool *pool, rl_task task) {
    const int64_t *x = pool->x.layout.shape.dim, *y = pool->y.layout.shape.dim;
    pool_job job = {
        pool->x.data, pool->y.data, pool->choice.data, pool->x.dtype, x[0], x[1], x[2], x[3],
        y[2],         y[3],         pool->window};
    rl_parallel(rl_parts_for(rl_numel(&pool->x.layout.shape)), task, &job);
}

static void pool_forward(const rl_pool *pool) { run_pool(pool, pool_part); }
static void pool_backward(const rl_pool *pool) { run_pool(pool, spread_part); }
