/* A convolution in which each channel has a filter of its own. Nothing is summed over channels, so
 * there is no matrix product in it: the vectors simply run along them. */
#include "backend/cpu/kernels/simd.h"
#include "backend/device.h"

enum { DEPTHWISE_VECTORS = 4 };

/* Along one axis, the taps that reach a pixel, and the pixels of the other image that they read. */
typedef struct tap_run {
    int64_t count, tap, tap_step, pixel, pixel_step;
} tap_run;

typedef struct depthwise_job {
    const rl_conv *conv;
    const rl_view *from, *to; /* x and y, but the reverse for x's gradient */
    int64_t channels, pitch, taps;
    tap_run *runs[2]; /* for each row and each column of `to` */
    real *filters;    /* [taps, pitch]; for the weight's gradient, one for each part */
} depthwise_job;

static tap_run find_taps(const depthwise_job *job, int axis, int64_t at) {
    const rl_window *w = &job->conv->window;
    bool backward = job->conv->pass == RL_CONV_INPUT_GRAD;
    tap_run run = {0};
    for (int64_t tap = 0; tap < w->size[axis]; tap++) {
        int64_t shift = tap * w->dilation[axis] - w->padding[axis];
        if (backward && (at - shift) % w->stride[axis] != 0) continue;
        int64_t pixel = backward ? (at - shift) / w->stride[axis] : at * w->stride[axis] + shift;
        if (pixel < 0 || pixel >= job->from->layout.shape.dim[2 + axis]) continue;
        if (run.count == 0) run.tap = tap, run.pixel = pixel;
        if (run.count++ == 1) run.tap_step = tap - run.tap, run.pixel_step = pixel - run.pixel;
    }
    return run;
}

/* One pixel's taps, as offsets in elements. */
typedef struct tap_grid {
    int64_t rows, columns;
    int64_t pixel, pixel_down, pixel_across;
    int64_t filter, filter_down, filter_across;
} tap_grid;

INLINE tap_grid taps_at(const depthwise_job *job, int64_t image, int64_t row, int64_t column) {
    const int64_t *from = job->from->layout.shape.dim, taps_across = job->conv->window.size[1];
    tap_run down = job->runs[0][row], across = job->runs[1][column];
    return (tap_grid){down.count,
                      across.count,
                      ((image * from[2] + down.pixel) * from[3] + across.pixel) * job->channels,
                      down.pixel_step * from[3] * job->channels,
                      across.pixel_step * job->channels,
                      (down.tap * taps_across + across.tap) * job->pitch,
                      down.tap_step * taps_across * job->pitch,
                      across.tap_step * job->pitch};
}

/* Some channels of one pixel of `to`. They are computed, or else added to the filters' gradient. */
INLINE void visit_taps(reel_dtype dtype, bool learns, int vectors, const depthwise_job *job,
                       const tap_grid *t, int64_t place, int64_t channel, int64_t left) {
    vec own[DEPTHWISE_VECTORS] = {0};
    UNROLL for (int v = 0; learns && v < vectors; v++) own[v] =
        load_some(job->to->data, dtype, place + channel + v * LANES, left);
    const void *from = job->from->data;
    for (int64_t r = 0; r < t->rows; r++) {
        int64_t pixel = t->pixel + r * t->pixel_down + channel;
        real *filter = job->filters + t->filter + r * t->filter_down + channel;
        for (int64_t s = t->columns; s > 0;
             s--, pixel += t->pixel_across, filter += t->filter_across)
            UNROLL for (int v = 0; v < vectors; v++) {
                vec x = load_some(from, dtype, pixel + v * LANES, left),
                    w = load(filter + v * LANES);
                if (learns)
                    store(filter + v * LANES, multiply_add(x, own[v], w));
                else
                    own[v] = multiply_add(x, w, own[v]);
            }
    }
    UNROLL for (int v = 0; !learns && v < vectors; v++)
        store_some(job->to->data, dtype, place + channel + v * LANES, left, own[v]);
}

/* `line` counts the rows of all the images. */
INLINE void visit_line(reel_dtype dtype, bool learns, depthwise_job job, int64_t line) {
    const int64_t *to = job.to->layout.shape.dim, group = DEPTHWISE_VECTORS * LANES;
    int64_t image = line / to[2], row = line % to[2];
    for (int64_t column = 0; column < to[3]; column++) {
        tap_grid taps = taps_at(&job, image, row, column);
        int64_t place = (line * to[3] + column) * job.channels, first = 0;
        for (; first + group <= job.channels; first += group)
            visit_taps(dtype, learns, DEPTHWISE_VECTORS, &job, &taps, place, first, LANES);
        for (; first < job.channels; first += LANES)
            visit_taps(dtype, learns, 1, &job, &taps, place, first, job.channels - first);
    }
}

static rl_span lines_of(const depthwise_job *job, int part, int parts) {
    const int64_t *to = job->to->layout.shape.dim;
    return rl_share(to[0] * to[2], 1, part, parts);
}

static void filter_part(const void *context, int part, int parts) {
    const depthwise_job *job = context;
    rl_span lines = lines_of(job, part, parts);
    for (int64_t line = lines.begin; line < lines.end; line++)
        WITH_DTYPE(visit_line, job->from->dtype, false, *job, line);
}

/* A few lines at a time are summed apart from the total, so that rounding errors stay small. */
static void learn_part(const void *context, int part, int parts) {
    enum { LINES = 16 };
    depthwise_job job = *(const depthwise_job *)context;
    int64_t size = job.taps * job.pitch;
    real *total = job.filters + 2 * size * part;
    job.filters = total + size;
    rl_span lines = lines_of(&job, part, parts);
    for (int64_t first = lines.begin; first < lines.end; first += LINES) {
        for (int64_t line = first; line < RL_MIN(first + LINES, lines.end); line++)
            WITH_DTYPE(visit_line, job.from->dtype, true, job, line);
        for (int64_t i = 0; i < size; i++) total[i] += job.filters[i], job.filters[i] = 0;
    }
}

/* The weight is [channels, taps], and the filters are its transpose. */
static void read_filters(const depthwise_job *job) {
    const rl_view *weight = &job->conv->weight;
    for (int64_t channel = 0; channel < job->channels; channel++)
        for (int64_t tap = 0; tap < job->taps; tap += LANES) {
            vec w =
                load_some(weight->data, weight->dtype, channel * job->taps + tap, job->taps - tap);
            for (int64_t i = 0; i < RL_MIN(job->taps - tap, LANES); i++)
                job->filters[(tap + i) * job->pitch + channel] = w[i];
        }
}

static void write_filters(const depthwise_job *job, int parts) {
    const rl_view *weight = &job->conv->weight;
    for (int64_t channel = 0; channel < job->channels; channel++)
        for (int64_t tap = 0; tap < job->taps; tap += LANES) {
            vec w = {0};
            for (int part = 0; part < parts; part++)
                for (int64_t i = 0; i < RL_MIN(job->taps - tap, LANES); i++)
                    w[i] += job->filters[(2 * job->taps * part + tap + i) * job->pitch + channel];
            store_some(weight->data, weight->dtype, channel * job->taps + tap, job->taps - tap, w);
        }
}

static void depthwise(rl_device *device, const rl_conv *conv) {
    bool backward = conv->pass == RL_CONV_INPUT_GRAD, learns = conv->pass == RL_CONV_WEIGHT_GRAD;
    depthwise_job job = {conv,
                         backward ? &conv->y : &conv->x,
                         backward ? &conv->x : &conv->y,
                         conv->groups,
                         rl_round_up(conv->groups, RL_MOST_LANES),
                         conv->window.size[0] * conv->window.size[1]};
    const int64_t *to = job.to->layout.shape.dim;
    int parts = rl_parts_for(rl_numel(&job.to->layout.shape));
    size_t filter_bytes = (size_t)(job.taps * job.pitch * (learns ? 2 * parts : 1)) * sizeof(real);
    rl_block *scratch =
        rl_block_take(device, filter_bytes + (size_t)(to[2] + to[3]) * sizeof(tap_run));
    if (!scratch) return;
    job.filters = memset(scratch->data, 0, filter_bytes);
    job.runs[0] = (tap_run *)((char *)scratch->data + filter_bytes);
    job.runs[1] = job.runs[0] + to[2];
    for (int axis = 0; axis < 2; axis++)
        for (int64_t at = 0; at < to[2 + axis]; at++)
            job.runs[axis][at] = find_taps(&job, axis, at);
    if (!learns) read_filters(&job);
    rl_parallel(parts, learns ? learn_part : filter_part, &job);
    if (learns) write_filters(&job, parts);
    rl_block_give(scratch);
}
