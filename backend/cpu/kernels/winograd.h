/* 3x3 convolutions of stride 1 by Winograd's F(2x2, 3x3), after Lavin and Gray (2016).
 *
 * A 2x2 tile of the output depends on a 4x4 tile d of the input, and for a filter g it is
 *     y = A' [(G g G') * (B' d B)] A,           ' transposes, * multiplies element by element,
 * which takes 16 multiplications where the plain sum takes 36. Summed over input channels, each of
 * the 16 points is a matrix product [tiles, C] [C, K]. The transforms only add and halve, so the
 * result is about as accurate as the plain sum.
 *
 * The input's gradient is the same convolution of dy, with the filters turned around. The weight's
 * is  dg = G' [sum over tiles of (A dy A') * (B' d B)] G. */
#include "backend/cpu/kernels/gemm.h"
#include "backend/device.h"

enum { POINTS = 16 };

typedef struct images {
    void *data;
    int64_t channels, height, width;
} images;

typedef struct winograd_job {
    const rl_conv *conv;
    reel_dtype dtype;
    images in, out; /* read through 4x4 tiles; written, or read, through 2x2 ones */
    int64_t padding[2];
    int64_t tile_rows, tile_columns, tiles, block; /* `block` tiles are transformed at a time */
    /* Each has a plane for each point. A plane of `filters` is [in, out] channels, in panels. */
    real *filters, *scratch;
    int64_t filter_plane, in_plane, out_plane;
    int filter_copies;
} winograd_job;

/* The transforms along one axis, in place, on values `step` apart. */
INLINE void input_transform(vec *v, int step) {
    vec a = v[0], b = v[step], c = v[2 * step], d = v[3 * step];
    v[0] = a - c, v[step] = b + c, v[2 * step] = c - b, v[3 * step] = b - d;
}

INLINE void filter_transform(vec *v, int step) {
    vec a = v[0], b = v[step], c = v[2 * step];
    v[step] = (a + c + b) * 0.5F, v[2 * step] = (a + c - b) * 0.5F, v[3 * step] = c;
}

INLINE void output_transform(vec *v, int step) {
    vec a = v[0], b = v[step], c = v[2 * step], d = v[3 * step];
    v[0] = a + b + c, v[step] = b - c - d;
}

/* The transposes of the last two, for the weight's gradient. */
INLINE void output_transform_back(vec *v, int step) {
    vec a = v[0], b = v[step];
    v[step] = a + b, v[2 * step] = a - b, v[3 * step] = -b;
}

INLINE void filter_transform_back(vec *v, int step) {
    vec a = v[0], sum = (v[step] + v[2 * step]) * 0.5F, difference = (v[step] - v[2 * step]) * 0.5F;
    v[0] = a + sum, v[step] = difference, v[2 * step] = sum + v[3 * step];
}

/* Along the first `rows` rows of a 4x4 tile, then along its first `columns` columns. */
#define TRANSFORM(tile, function, rows, columns)                                 \
    do {                                                                         \
        UNROLL for (int i_ = 0; i_ < (rows); i_++) function(&(tile)[4 * i_], 1); \
        UNROLL for (int i_ = 0; i_ < (columns); i_++) function(&(tile)[i_], 4);  \
    } while (0)

/* Where a tile's pixels lie, or -1 for those outside the image. */
INLINE void locate_tile(const winograd_job *job, const images *in, int64_t tile, int size,
                        int64_t offset[POINTS]) {
    int64_t row = tile / job->tile_columns, image = row / job->tile_rows;
    int64_t top = 2 * (row - image * job->tile_rows) - (size == 4 ? job->padding[0] : 0);
    int64_t left = 2 * (tile - row * job->tile_columns) - (size == 4 ? job->padding[1] : 0);
    int64_t corner = ((image * in->height + top) * in->width + left) * in->channels;
    UNROLL for (int i = 0; i < size; i++) {
        UNROLL for (int j = 0; j < size; j++) {
            bool inside = ((uint64_t)(top + i) < (uint64_t)in->height) &
                          ((uint64_t)(left + j) < (uint64_t)in->width);
            offset[4 * i + j] = inside ? corner + (i * in->width + j) * in->channels : -1;
        }
    }
}

/* Transforms tiles of the input (size 4) or of the output's gradient (size 2) into planes. */
INLINE void read_tiles(reel_dtype dtype, const winograd_job *job, int size, rl_span tiles,
                       real *planes) {
    const images from = size == 4 ? job->in : job->out;
    const int64_t plane = size == 4 ? job->in_plane : job->out_plane;
    for (int64_t t = tiles.begin; t < tiles.end; t++, planes += from.channels) {
        int64_t offset[POINTS];
        locate_tile(job, &from, t, size, offset);
        for (int64_t c = 0; c < from.channels; c += LANES) {
            vec tile[POINTS];
            UNROLL for (int i = 0; i < POINTS; i++) if (i / 4 < size && i % 4 < size) tile[i] =
                offset[i] < 0 ? (vec){0} : load_as(from.data, dtype, offset[i] + c);
            if (size == 4)
                TRANSFORM(tile, input_transform, 4, 4);
            else
                TRANSFORM(tile, output_transform_back, 2, 4);
            UNROLL for (int i = 0; i < POINTS; i++) store(planes + i * plane + c, tile[i]);
        }
    }
}

INLINE void write_tiles(reel_dtype dtype, const winograd_job *job, rl_span tiles,
                        const real *planes) {
    const images to = job->out;
    const int64_t plane = job->out_plane;
    for (int64_t t = tiles.begin; t < tiles.end; t++, planes += to.channels) {
        int64_t offset[POINTS];
        locate_tile(job, &to, t, 2, offset);
        for (int64_t c = 0; c < to.channels; c += LANES) {
            vec tile[POINTS];
            UNROLL for (int i = 0; i < POINTS; i++) tile[i] = load(planes + i * plane + c);
            TRANSFORM(tile, output_transform, 4, 2);
            UNROLL for (int i = 0; i < 6; i++) if (i % 4 < 2 && offset[i] >= 0)
                store_as(to.data, dtype, offset[i] + c, tile[i]);
        }
    }
}

static int64_t place_in_panels(const winograd_job *job, int64_t in, int64_t out) {
    return (out / PANEL * job->in.channels + in) * PANEL + out % PANEL;
}

/* The weight is [K, 3, 3, C], so vectors run along C. For the input's gradient, whose outputs are
 * those C, that is the order of the planes too; forward, the values are spread one by one. */
static void transform_filters(const void *context, int part, int parts) {
    const winograd_job *job = context;
    const rl_view *weight = &job->conv->weight;
    bool forward = job->conv->pass == RL_CONV_FORWARD;
    int64_t channels = weight->layout.shape.dim[1];
    rl_span filters = rl_share(weight->layout.shape.dim[0], PANEL, part, parts);
    for (int64_t c = 0; c < channels; c += LANES) {
        for (int64_t k = filters.begin; k < filters.end; k++) {
            vec tile[POINTS];
            UNROLL for (int tap = 0; tap < 9; tap++) tile[tap / 3 * 4 + tap % 3] = load_as(
                weight->data, weight->dtype, (k * 9 + (forward ? tap : 8 - tap)) * channels + c);
            TRANSFORM(tile, filter_transform, 3, 4);
            real *to =
                job->filters + (forward ? place_in_panels(job, c, k) : place_in_panels(job, k, c));
            for (int i = 0; i < POINTS; i++, to += job->filter_plane) {
                if (!forward) store(to, tile[i]);
                for (int lane = 0; forward && lane < LANES; lane++)
                    to[lane * PANEL] = tile[i][lane];
            }
        }
    }
}

/* Adds up the parts' sums, whose planes are [K, C] in panels of C, and transforms them back. */
static void store_filter_gradients(const void *context, int part, int parts) {
    const winograd_job *job = context;
    const rl_view *weight = &job->conv->weight;
    rl_span filters = rl_share(job->out.channels, 1, part, parts);
    for (int64_t c = 0; c < job->in.channels; c += LANES) {
        for (int64_t k = filters.begin; k < filters.end; k++) {
            const real *from =
                job->filters + (c / PANEL * job->out.channels + k) * PANEL + c % PANEL;
            vec tile[POINTS] = {0};
            for (int copy = 0; copy < job->filter_copies; copy++)
                UNROLL for (int i = 0; i < POINTS; i++, from += job->filter_plane) tile[i] +=
                    load(from);
            TRANSFORM(tile, filter_transform_back, 4, 3);
            UNROLL for (int tap = 0; tap < 9; tap++)
                store_as(weight->data, weight->dtype, (k * 9 + tap) * job->in.channels + c,
                         tile[tap / 3 * 4 + tap % 3]);
        }
    }
}

static void convolve_block(const winograd_job *job, rl_span tiles, real *in, real *out) {
    int64_t depth = job->in.channels, width = job->out.channels;
    WITH_DTYPE(read_tiles, job->dtype, job, 4, tiles, in);
    for (int i = 0; i < POINTS; i++)
        for (int64_t column = 0; column < width; column += PANEL)
            multiply_panel(&(panel_product){tiles.end - tiles.begin, depth, in + i * job->in_plane,
                                            TILE_ROWS * depth, depth, 1,
                                            job->filters + i * job->filter_plane + column * depth,
                                            PANEL, out + i * job->out_plane + column, width});
    WITH_DTYPE(write_tiles, job->dtype, job, tiles, out);
}

static void correlate_block(const winograd_job *job, rl_span tiles, real *in, real *out,
                            real *sums) {
    int64_t width = job->in.channels, height = job->out.channels;
    WITH_DTYPE(read_tiles, job->dtype, job, 4, tiles, in);
    WITH_DTYPE(read_tiles, job->dtype, job, 2, tiles, out);
    for (int i = 0; i < POINTS; i++)
        for (int64_t column = 0; column < width; column += PANEL)
            multiply_panel(
                &(panel_product){height, tiles.end - tiles.begin, out + i * job->out_plane,
                                 TILE_ROWS, 1, height, in + i * job->in_plane + column, width,
                                 sums + i * job->filter_plane + column * height, PANEL, true});
}

static void winograd_part(const void *context, int part, int parts) {
    const winograd_job *job = context;
    real *in = job->scratch + (int64_t)part * POINTS * (job->in_plane + job->out_plane),
         *out = in + POINTS * job->in_plane;
    real *sums = job->conv->pass == RL_CONV_WEIGHT_GRAD
                     ? job->filters + (int64_t)part * POINTS * job->filter_plane
                     : NULL;
    if (sums) memset(sums, 0, POINTS * (size_t)job->filter_plane * sizeof(real));
    rl_span all = rl_share(job->tiles, TILE_ROWS, part, parts);
    for (int64_t first = all.begin; first < all.end; first += job->block) {
        rl_span tiles = {first, RL_MIN(first + job->block, all.end)};
        if (sums)
            correlate_block(job, tiles, in, out, sums);
        else
            convolve_block(job, tiles, in, out);
    }
}

static bool suits_winograd(const rl_conv *conv) {
    enum { FEWEST_PIXELS = 64 }; /* below this, transforming the filters costs more than it saves */
    const rl_window *window = &conv->window;
    const int64_t *weight = conv->weight.layout.shape.dim, *y = conv->y.layout.shape.dim;
    for (int axis = 0; axis < 2; axis++)
        if (window->size[axis] != 3 || window->stride[axis] != 1 || window->dilation[axis] != 1 ||
            window->padding[axis] > 2)
            return false;
    return conv->groups == 1 && weight[0] % PANEL == 0 && weight[1] % PANEL == 0 &&
           y[0] * y[2] * y[3] >= FEWEST_PIXELS;
}

static images images_of(const rl_view *view) {
    const int64_t *dim = view->layout.shape.dim;
    return (images){view->data, dim[1], dim[2], dim[3]};
}

/* A cache line more than its size, so that the 16 planes do not start in the same cache set. */
static int64_t plane_for(int64_t count) { return count + 16; }

static winograd_job describe_winograd(const rl_conv *conv) {
    bool backward = conv->pass == RL_CONV_INPUT_GRAD;
    winograd_job job = {conv, conv->y.dtype, images_of(backward ? &conv->y : &conv->x),
                        images_of(backward ? &conv->x : &conv->y)};
    for (int axis = 0; axis < 2; axis++)
        job.padding[axis] = backward ? 2 - conv->window.padding[axis] : conv->window.padding[axis];
    job.tile_rows = rl_ceil_div(job.out.height, 2);
    job.tile_columns = rl_ceil_div(job.out.width, 2);
    job.tiles = conv->x.layout.shape.dim[0] * job.tile_rows * job.tile_columns;
    /* Few tiles keep their planes in the cache; many spread the cost of reading large filters. */
    job.block = job.in.channels * job.out.channels <= 64L * 64 && conv->pass != RL_CONV_WEIGHT_GRAD
                    ? 24
                    : 48;
    job.filter_plane = plane_for(job.in.channels * job.out.channels);
    job.in_plane = plane_for(job.block * job.in.channels);
    job.out_plane = plane_for(job.block * job.out.channels);
    return job;
}

static bool winograd(rl_device *device, const rl_conv *conv) {
    if (!suits_winograd(conv)) return false;
    winograd_job job = describe_winograd(conv);
    int parts = rl_parts_for(job.tiles * job.filter_plane),
        filter_parts = rl_parts_for(POINTS * job.filter_plane);
    job.filter_copies = conv->pass == RL_CONV_WEIGHT_GRAD ? parts : 1;
    int64_t filter_count = job.filter_copies * job.filter_plane * POINTS;
    rl_block *block = rl_block_take(
        device,
        (size_t)(filter_count + (job.in_plane + job.out_plane) * POINTS * parts) * sizeof(real));
    if (!block) return true;
    job.filters = block->data;
    job.scratch = job.filters + filter_count;
    if (conv->pass != RL_CONV_WEIGHT_GRAD) rl_parallel(filter_parts, transform_filters, &job);
    rl_parallel(parts, winograd_part, &job);
    if (conv->pass == RL_CONV_WEIGHT_GRAD) rl_parallel(filter_parts, store_filter_gradients, &job);
    rl_block_give(block);
    return true;
}
