/* Batch normalisation: its result, and the running statistics that it leaves. */
#include "tests/ops/table.h"

enum { X, WEIGHT, BIAS, RUNNING_MEAN, RUNNING_VAR };

static const double MOMENTUM = 0.25, EPS = 1e-3;

typedef struct channel {
    double count, mean, variance;
    double size; /* the mean of |x|, which the mean's error is relative to */
} channel;

static int64_t channel_element(lanes around, int64_t c, int64_t i) {
    return (i / around.inner * around.size + c) * around.inner + i % around.inner;
}

static channel measure(const array *x, int64_t c) {
    lanes around = lanes_along(x->shape, 1);
    int64_t count = around.outer * around.inner;
    channel s = {(double)count};
    for (int64_t i = 0; i < count; i++) {
        double value = x->value[channel_element(around, c, i)];
        s.mean += value / s.count;
        s.size += fabs(value) / s.count;
    }
    for (int64_t i = 0; i < count; i++)
        s.variance += pow(x->value[channel_element(around, c, i)] - s.mean, 2) / s.count;
    return s;
}

/* A mean, a sum of squares, and the arithmetic that follows them. */
static roundings statistics_roundings(lanes around) {
    return (roundings){0, 2 * SUM_ROUNDINGS + sqrt((double)(around.outer * around.inner))};
}

/* y = z weight + bias for z = (x - mean) / deviation, whose gradients are
 *   x: (g - mean(g) - z mean(g z)) weight / deviation,   weight: sum(g z),   bias: sum(g). */
static void normalise_channel(array *y, array *in, int64_t c, channel s) {
    lanes around = lanes_along(y->shape, 1);
    double weight = in[WEIGHT].value ? in[WEIGHT].value[c] : 1, deviation = sqrt(s.variance + EPS);
    double mean_terms = s.size / deviation;
    for (int64_t n = 0; n < around.outer * around.inner; n++) {
        int64_t i = channel_element(around, c, n);
        double z = (in[X].value[i] - s.mean) / deviation, z_terms = fabs(z) + mean_terms;
        y->value[i] = z * weight;
        y->terms[i] = z_terms * fabs(weight);
        in[X].terms[i] = (2 + z_terms + fabs(z) * mean_terms) * fabs(weight) / deviation;
        if (in[WEIGHT].value) in[WEIGHT].terms[c] += z_terms;
        if (in[BIAS].value) add_term(y, i, &in[BIAS], c, 1);
    }
}

static channel running_statistics(const array *in, int64_t c) {
    double mean = in[RUNNING_MEAN].value[c];
    return (channel){.mean = mean, .variance = in[RUNNING_VAR].value[c], .size = fabs(mean)};
}

static array batch_norm(const op_case *c, array *in) {
    lanes around = lanes_along(in[X].shape, 1);
    array y = new_array(in[X].shape);
    for (int64_t i = 0; i < around.size; i++)
        normalise_channel(&y, in, i, c->training ? measure(&in[X], i) : running_statistics(in, i));
    y.roundings = in[X].roundings = in[WEIGHT].roundings = in[BIAS].roundings =
        statistics_roundings(around);
    return y;
}

/* Each moves toward the batch's statistic, the variance toward its unbiased estimate. */
static array running(const op_case *c, array *in) {
    int which = *(const int *)c->row->detail;
    array y = new_array(in[which].shape);
    for (int64_t i = 0; i < y.count; i++) {
        channel s = measure(&in[X], i);
        double share = c->training && s.count > 0 ? MOMENTUM : 0;
        double unbiased = s.variance * s.count / fmax(s.count - 1, 1);
        add_term(&y, i, &in[which], i, 1 - share);
        y.value[i] += share * (which == RUNNING_MEAN ? s.mean : unbiased);
        y.terms[i] += share * (which == RUNNING_MEAN ? s.size : unbiased + s.size * sqrt(unbiased));
    }
    y.roundings = statistics_roundings(lanes_along(in[X].shape, 1));
    return y;
}

static op_case case_of(const op_row *row, reel_shape shape, bool training, bool relu) {
    reel_shape channels = REEL_SHAPE(shape.dim[1]);
    return (op_case){row,
                     {[X] = {DATA, shape, {-1, 3}},
                      [WEIGHT] = {MASTER, channels},
                      [BIAS] = {MASTER, channels},
                      [RUNNING_MEAN] = {STATISTIC, channels},
                      [RUNNING_VAR] = {STATISTIC, channels, {0.25, 2}}},
                     .training = training,
                     .relu = relu};
}

static void shape_cases(const op_row *row) {
    const reel_shape shapes[] = {REEL_SHAPE(2, 1),       REEL_SHAPE(7, 19),
                                 REEL_SHAPE(3, 5, 11),   REEL_SHAPE(2, 35, 3, 5),
                                 REEL_SHAPE(1, 3, 4, 4), REEL_SHAPE(5, 531),
                                 REEL_SHAPE(0, 3, 2),    REEL_SHAPE(5, 37, 23, 25)};
    for (int i = 0; i < LENGTH(shapes); i++) {
        for (int mode = 0; mode < (row->detail ? 2 : 4); mode++) {
            op_case c = case_of(row, shapes[i], mode & 1, mode & 2);
            check_case(&c);
        }
    }
}

static void batch_norm_cases(const op_row *row) {
    shape_cases(row);
    for (int mode = 0; mode < 16; mode++) {
        op_case c = case_of(row, REEL_SHAPE(3, 19, 2, 3), mode & 1, mode & 2);
        c.in[WEIGHT].kind = mode & 4 ? DATA : ABSENT;
        c.in[BIAS].kind = mode & 8 ? DATA : ABSENT;
        if (c.training) c.in[RUNNING_MEAN].kind = c.in[RUNNING_VAR].kind = ABSENT;
        check_case(&c);
    }
    op_case one_value = case_of(row, REEL_SHAPE(1, 4), false, false);
    check_case(&one_value);
    /* The mean of squares less the square of the mean would lose this variance. */
    op_case far_from_0 = case_of(row, REEL_SHAPE(300, 5), true, false);
    far_from_0.in[X].domain = (domain){250, 252};
    check_case(&far_from_0);
}

RUN(batch_norm,
    reel_batch_norm(in[X], .weight = in[WEIGHT], .bias = in[BIAS], .running_mean = in[RUNNING_MEAN],
                    .running_var = in[RUNNING_VAR], .momentum = MOMENTUM, .eps = EPS,
                    .training = c->training, .relu = c->relu))

static reel_tensor run_running(const op_case *c, const reel_tensor *in) {
    run_batch_norm(c, in);
    return in[*(const int *)c->row->detail];
}

static const int mean = RUNNING_MEAN, variance = RUNNING_VAR;

const op_row norm_rows[] = {
    {"batch_norm", {batch_norm_cases, run_batch_norm, batch_norm}, FLOATS},
    {"batch_norm", {shape_cases, run_running, running}, FLOATS, GIVES_STATISTIC, &mean},
    {"batch_norm", {shape_cases, run_running, running}, FLOATS, GIVES_STATISTIC, &variance},
    {0},
};
