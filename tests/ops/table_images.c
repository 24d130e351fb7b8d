/* Convolution and pooling. */
#include "tests/ops/table.h"

static reel_shape windowed_shape(reel_shape image, int64_t channels, const window *w) {
    image.dim[1] = channels;
    for (int i = 0; i < 2; i++) {
        int64_t extent = (w->size[i] - 1) * w->dilation[i] + 1;
        image.dim[2 + i] = (image.dim[2 + i] + 2 * w->padding[i] - extent) / w->stride[i] + 1;
    }
    return image;
}

static int64_t taps_of(const window *w) { return w->size[0] * w->size[1]; }

/* The element of `channel` under one tap of the window for the output at `at`; -1 in padding. */
static int64_t under_tap(const array *x, const window *w, const position *at, int64_t channel,
                         int64_t tap) {
    const int64_t *size = x->shape.dim;
    int64_t row = at->dim[2] * w->stride[0] - w->padding[0] + tap / w->size[1] * w->dilation[0];
    int64_t column = at->dim[3] * w->stride[1] - w->padding[1] + tap % w->size[1] * w->dilation[1];
    if (row < 0 || row >= size[2] || column < 0 || column >= size[3]) return -1;
    return ((at->dim[0] * size[1] + channel) * size[2] + row) * size[3] + column;
}

static array conv2d(const op_case *c, array *in) {
    array *x = &in[0], *weight = &in[1], *bias = &in[2];
    int64_t filters = weight->shape.dim[0], depth = weight->shape.dim[1];
    int64_t taps = taps_of(&c->window), plane = x->shape.dim[2] * x->shape.dim[3];
    array y = new_array(windowed_shape(x->shape, filters, &c->window));
    FOR_EACH(j, at, y) {
        int64_t filter = at.dim[1], group = filter / (filters / c->groups);
        for (int64_t tap = 0; tap < taps; tap++) {
            int64_t first = under_tap(x, &c->window, &at, group * depth, tap);
            for (int64_t d = 0; first >= 0 && d < depth; d++)
                add_product(&y, j, x, first + d * plane, weight, (filter * depth + d) * taps + tap);
        }
        if (c->in[2].kind != ABSENT) add_term(&y, j, bias, filter, 1);
    }
    y.roundings = x->roundings = weight->roundings = bias->roundings =
        (roundings){0, SUM_ROUNDINGS};
    y.roundings.stored = c->in[2].kind != ABSENT; /* the bias is added to a stored result */
    return y;
}

static array max_pool2d(const op_case *c, array *in) {
    array y = new_array(windowed_shape(in->shape, in->shape.dim[1], &c->window));
    FOR_EACH(j, at, y) {
        int64_t best = -1;
        for (int64_t tap = 0; tap < taps_of(&c->window); tap++) {
            int64_t i = under_tap(in, &c->window, &at, at.dim[1], tap);
            if (i >= 0 && (best < 0 || in->value[i] > in->value[best] || isnan(in->value[i])))
                best = i;
        }
        add_term(&y, j, in, best, 1);
    }
    in->roundings.computed = SUM_ROUNDINGS;
    return y;
}

static array avg_pool2d(const op_case *c, array *in) {
    int64_t taps = taps_of(&c->window);
    array y = new_array(windowed_shape(in->shape, in->shape.dim[1], &c->window));
    FOR_EACH(j, at, y) {
        for (int64_t tap = 0; tap < taps; tap++) {
            int64_t i = under_tap(in, &c->window, &at, at.dim[1], tap);
            if (i >= 0) add_term(&y, j, in, i, 1 / (double)taps);
        }
    }
    y.roundings.computed = in->roundings.computed = SUM_ROUNDINGS;
    return y;
}

typedef struct image_case {
    int64_t x[4];
    window window; /* size, stride, padding, dilation */
    int64_t filters, groups;
    bool bias;
} image_case;

static const image_case convolutions[] = {
    {{2, 1, 7, 6}, {{3, 3}, {1, 1}, {1, 1}, {1, 1}}, 5, 1, true},
    {{2, 3, 9, 8}, {{5, 5}, {2, 2}, {2, 2}, {1, 1}}, 17, 1, false},
    {{2, 4, 9, 11}, {{2, 3}, {3, 2}, {0, 1}, {1, 1}}, 3, 1, true},
    {{1, 5, 11, 9}, {{3, 2}, {1, 2}, {2, 0}, {2, 3}}, 4, 1, false},
    {{2, 19, 9, 9}, {{3, 3}, {2, 2}, {1, 1}, {1, 1}}, 21, 1, false},
    /* Padding wider than the kernel, a kernel as large as the image, and one larger. */
    {{2, 2, 4, 5}, {{3, 3}, {1, 1}, {4, 3}, {1, 1}}, 3, 1, true},
    {{2, 2, 4, 5}, {{2, 2}, {2, 3}, {3, 3}, {1, 1}}, 3, 1, false},
    {{3, 2, 4, 5}, {{4, 5}, {1, 1}, {0, 0}, {1, 1}}, 3, 1, false},
    {{2, 3, 1, 2}, {{3, 3}, {1, 1}, {1, 1}, {1, 1}}, 1, 1, false},
    {{1, 17, 1, 1}, {{5, 5}, {2, 2}, {2, 2}, {1, 1}}, 16, 1, false},
    /* 1x1 */
    {{2, 19, 5, 3}, {{1, 1}, {1, 1}, {0, 0}, {1, 1}}, 35, 1, true},
    {{2, 16, 7, 6}, {{1, 1}, {2, 2}, {0, 0}, {1, 1}}, 32, 1, false},
    {{2, 3, 4, 4}, {{1, 1}, {1, 1}, {1, 1}, {1, 1}}, 2, 1, false},
    /* Groups, depthwise, and depthwise with two filters for each channel. */
    {{2, 6, 6, 7}, {{3, 3}, {1, 1}, {1, 1}, {1, 1}}, 9, 3, true},
    {{2, 6, 3, 4}, {{1, 1}, {1, 1}, {0, 0}, {1, 1}}, 4, 2, false},
    {{2, 19, 6, 7}, {{3, 3}, {1, 1}, {1, 1}, {1, 1}}, 19, 19, false},
    {{2, 70, 9, 8}, {{3, 3}, {2, 2}, {1, 1}, {1, 1}}, 70, 70, true},
    {{1, 5, 14, 9}, {{5, 4}, {3, 2}, {5, 0}, {2, 2}}, 5, 5, false},
    {{3, 33, 21, 17}, {{2, 3}, {1, 1}, {0, 1}, {1, 1}}, 33, 33, false},
    {{2, 4, 8, 7}, {{3, 3}, {2, 2}, {2, 2}, {2, 2}}, 8, 4, true},
    {{1, 64, 4, 5}, {{3, 3}, {1, 1}, {1, 1}, {1, 1}}, 64, 2, false},
    /* 3x3 at stride 1 over multiples of 32 channels, which Winograd's algorithm serves. */
    {{2, 32, 7, 9}, {{3, 3}, {1, 1}, {0, 0}, {1, 1}}, 32, 1, false},
    {{2, 32, 7, 5}, {{3, 3}, {1, 1}, {1, 1}, {1, 1}}, 32, 1, true},
    {{1, 32, 5, 7}, {{3, 3}, {1, 1}, {2, 2}, {1, 1}}, 64, 1, false},
    {{1, 64, 8, 4}, {{3, 3}, {1, 1}, {1, 0}, {1, 1}}, 32, 1, false},
    {{3, 32, 1, 1}, {{3, 3}, {1, 1}, {1, 1}, {1, 1}}, 32, 1, false},
    {{1, 32, 3, 3}, {{3, 3}, {1, 1}, {3, 3}, {1, 1}}, 32, 1, false},
    /* Several threads, and no images. */
    {{5, 32, 13, 11}, {{3, 3}, {1, 1}, {1, 1}, {1, 1}}, 32, 1, false},
    {{5, 1, 28, 27}, {{3, 3}, {1, 1}, {1, 1}, {1, 1}}, 32, 1, false},
    {{7, 24, 15, 17}, {{3, 3}, {2, 2}, {1, 1}, {1, 1}}, 40, 1, true},
    {{0, 3, 5, 5}, {{3, 3}, {1, 1}, {0, 0}, {1, 1}}, 4, 1, true},
};

static const image_case pools[] = {
    {{2, 3, 6, 8}, {{2, 2}, {2, 2}, {0, 0}, {1, 1}}},
    {{2, 37, 7, 5}, {{2, 2}, {2, 2}, {0, 0}, {1, 1}}}, /* a row and a column are left over */
    {{2, 19, 7, 8}, {{3, 3}, {2, 2}, {1, 1}, {1, 1}}},
    {{1, 1, 6, 5}, {{3, 2}, {1, 1}, {1, 0}, {1, 1}}},
    {{2, 16, 9, 8}, {{2, 3}, {1, 2}, {1, 1}, {3, 2}}},
    {{2, 5, 8, 9}, {{2, 1}, {3, 4}, {0, 0}, {1, 1}}},
    {{3, 67, 7, 7}, {{7, 7}, {7, 7}, {0, 0}, {1, 1}}},
    {{1, 531, 3, 4}, {{2, 2}, {1, 2}, {0, 0}, {1, 1}}},
    {{5, 35, 23, 27}, {{3, 3}, {2, 2}, {1, 1}, {1, 1}}},
    {{5, 35, 23, 27}, {{2, 2}, {2, 2}, {0, 0}, {1, 1}}},
    {{0, 3, 4, 4}, {{2, 2}, {2, 2}, {0, 0}, {1, 1}}},
};

static op_case case_of(const op_row *row, const image_case *from) {
    const int64_t *x = from->x;
    return (op_case){
        row, {OF_SHAPE(x[0], x[1], x[2], x[3])}, .window = from->window, .groups = from->groups};
}

static void conv_cases(const op_row *row) {
    for (int i = 0; i < LENGTH(convolutions); i++) {
        const image_case *from = &convolutions[i];
        op_case c = case_of(row, from);
        c.in[1] =
            OF_SHAPE(from->filters, from->x[1] / c.groups, c.window.size[0], c.window.size[1]);
        if (from->bias) c.in[2] = OF_SHAPE(from->filters);
        check_case(&c);
    }
}

static void pool_cases(const op_row *row) {
    for (int i = 0; i < LENGTH(pools); i++) {
        op_case c = case_of(row, &pools[i]);
        check_case(&c);
    }
    static const double special[] = {NAN, 1, 2, NAN, -INFINITY, -INFINITY, INFINITY, 3};
    op_case c = {row,
                 {{DATA, REEL_SHAPE(1, 4, 1, 2), .values = special}},
                 .window = {{1, 2}, {1, 1}, {0, 1}, {1, 1}}};
    FOR_EACH_FLOAT(dtype) check_case_in(&c, dtype);
}

#define PAIR(pair) REEL_SHAPE((pair)[0], (pair)[1])
#define MOVES(w) \
    .strides = PAIR((w).stride), .paddings = PAIR((w).padding), .dilations = PAIR((w).dilation)

RUN(conv2d, reel_conv2d(in[0], in[1], in[2], MOVES(c->window), .groups = c->groups))
RUN(max_pool2d, reel_max_pool2d(in[0], 1, MOVES(c->window), .kernel_shape = PAIR(c->window.size)))
RUN(avg_pool2d, reel_avg_pool2d(in[0], 1, MOVES(c->window), .kernel_shape = PAIR(c->window.size)))

const op_row image_rows[] = {
    {"conv2d", {conv_cases, run_conv2d, conv2d}, FLOATS},
    {"max_pool2d", {pool_cases, run_max_pool2d, max_pool2d}, FLOATS},
    {"avg_pool2d", {pool_cases, run_avg_pool2d, avg_pool2d}, FLOATS},
    {0},
};
