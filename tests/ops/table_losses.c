/* Softmax and the losses. */
#include "tests/ops/table.h"

/* An exponential, and a sum of `count` of them, which have one sign. */
static double softmax_roundings(int64_t count) {
    return FUNCTION_ROUNDINGS + SUM_ROUNDINGS + sqrt((double)count);
}

/* (x - max) - log(sum(exp(x - max))). Both parts are negative, so nothing cancels; the 1 among
 * the terms is there because the sum's relative error is the logarithm's absolute one. */
static array log_probabilities(const array *x, int axis) {
    lanes around = lanes_along(x->shape, axis);
    array y = new_array(x->shape);
    for (int64_t lane = 0; lane < around.outer * around.inner; lane++) {
        int64_t step = around.inner, first = lane / step * around.size * step + lane % step;
        int64_t end = first + around.size * step;
        double most = -INFINITY, sum = 0;
        for (int64_t i = first; i < end; i += step) most = fmax(most, x->value[i]);
        for (int64_t i = first; i < end; i += step) sum += exp(x->value[i] - most);
        for (int64_t i = first; i < end; i += step) {
            y.value[i] = x->value[i] - most - log(sum);
            y.terms[i] = isinf(y.value[i]) ? 0 : 1 - y.value[i];
        }
    }
    y.roundings.computed = softmax_roundings(around.size);
    return y;
}

/* The gradient is y (g - sum(g y)), from the stored y. */
static array softmax(const op_case *c, array *in) {
    array y = log_probabilities(in, c->axis);
    for (int64_t i = 0; i < y.count; i++) {
        y.value[i] = exp(y.value[i]);
        y.terms[i] *= y.value[i];
        in->terms[i] = 2 * y.value[i];
    }
    in->roundings = (roundings){2, 2 * y.roundings.computed};
    return y;
}

/* The gradient is g - exp(y) sum(g), from the stored y. */
static array log_softmax(const op_case *c, array *in) {
    array y = log_probabilities(in, c->axis);
    double count = (double)lanes_along(in->shape, c->axis).size;
    for (int64_t i = 0; i < y.count; i++) in->terms[i] = 1 + exp(y.value[i]) * y.terms[i] * count;
    in->roundings = (roundings){1, y.roundings.computed};
    return y;
}

static void softmax_cases(const op_row *row) {
    for (int axis = -1; axis < 3; axis++) CHECK(row, .in = {OF_SHAPE(3, 5, 2, 19)}, .axis = axis);
    CHECK(row, .in = {SINGLE_VALUE});
    CHECK(row, .in = {OF_SHAPE(4, 1)}, .axis = 1);
    CHECK(row, .in = {OF_SHAPE(0, 3)}, .axis = 1);
    CHECK(row, .in = {OF_SHAPE(3, 0)}, .axis = 1);
    CHECK(row, .in = {OF_SHAPE(3, 1061)}, .axis = 1);
    CHECK(row, .in = {{DATA, REEL_SHAPE(5, 7), {-124, -116}}}, .axis = 1); /* exp(x) underflows */
    CHECK(row, .in = {OF_SHAPE(LARGE_ROWS, LARGE_COLUMNS)}, .axis = 1);
    static const double special[] = {0, -INFINITY, 1, 6e4, -6e4, 6e4, 1, NAN, 2, 1, INFINITY, 2};
    op_case c = {row, {{DATA, REEL_SHAPE(4, 3), .values = special}}, 1};
    FOR_EACH_FLOAT(dtype) check_case_in(&c, dtype);
}

/* Applies the case's reduction to `losses`, of which `counted` take part in a mean. */
static array reduce_losses(const op_case *c, array losses, array *in, int64_t counted) {
    if (c->reduction == REEL_NO_REDUCTION) return losses;
    double divisor = c->reduction == REEL_MEAN ? (double)counted : 1;
    array y = new_array(REEL_NO_DIMS);
    for (int64_t i = 0; i < losses.count; i++) {
        y.value[0] += losses.value[i];
        y.terms[0] += losses.terms[i];
    }
    y.value[0] /= divisor;
    y.terms[0] /= divisor;
    for (int k = 0; k < 2; k++)
        for (int64_t i = 0; i < in[k].count; i++) in[k].terms[i] /= divisor;
    y.roundings = losses.roundings;
    y.roundings.computed += SUM_ROUNDINGS + sqrt((double)losses.count);
    return y;
}

static array mse_loss(const op_case *c, array *in) {
    array losses = new_array(in->shape);
    for (int64_t i = 0; i < losses.count; i++) {
        double difference = in[0].value[i] - in[1].value[i];
        losses.value[i] = losses.terms[i] = difference * difference;
        in[0].terms[i] = in[1].terms[i] = 2 * fabs(difference);
    }
    /* The difference, whose error the square doubles, and the square. */
    losses.roundings = in[0].roundings = in[1].roundings = (roundings){0, 3};
    return reduce_losses(c, losses, in, losses.count);
}

static void mse_cases(const op_row *row) {
    const operand shapes[] = {SINGLE_VALUE, OF_SHAPE(0, 3), OF_SHAPE(3, 5, 73), OF_SHAPE(LARGE)};
    for (int i = 0; i < LENGTH(shapes); i++)
        for (reel_reduction how = REEL_MEAN; how <= REEL_NO_REDUCTION; how++)
            CHECK(row, .in = {shapes[i], shapes[i]}, .reduction = how);
}

/* The gradient is (softmax - one-hot) g, and exactly 0 for an ignored target. */
static array cross_entropy(const op_case *c, array *in) {
    int axis = in->shape.rank > 1;
    lanes around = lanes_along(in->shape, axis);
    array logs = log_probabilities(in, axis), losses = new_array(in[1].shape);
    int64_t counted = 0;
    for (int64_t j = 0; j < losses.count; j++) {
        int64_t step = around.inner, first = j / step * around.size * step + j % step;
        int64_t target = (int64_t)in[1].value[j];
        if (target == c->ignore_index) continue;
        counted++;
        losses.value[j] = -logs.value[first + target * step];
        losses.terms[j] = logs.terms[first + target * step];
        for (int64_t k = 0, i = first; k < around.size; k++, i += step)
            in->terms[i] = exp(logs.value[i]) * logs.terms[i] + (k == target);
    }
    losses.roundings = in->roundings = logs.roundings;
    return reduce_losses(c, losses, in, counted ? counted : 1);
}

static void check_cross_entropy(const op_row *row, reel_shape logits, int64_t ignore_index) {
    int axis = logits.rank > 1;
    domain classes = {ignore_index == -1 ? -1 : 0, (double)logits.dim[axis]};
    for (reel_reduction how = REEL_MEAN; how <= REEL_NO_REDUCTION; how++)
        CHECK(row, .in = {{DATA, logits, {-4, 4}}, {INDEX, without_axis(logits, axis), classes}},
              .reduction = how, .ignore_index = ignore_index);
}

static void cross_entropy_cases(const op_row *row) {
    const reel_shape shapes[] = {REEL_SHAPE(3),       REEL_SHAPE(6, 1),       REEL_SHAPE(37, 10),
                                 REEL_SHAPE(3, 4, 5), REEL_SHAPE(2, 3, 4, 5), REEL_SHAPE(0, 4)};
    for (int i = 0; i < LENGTH(shapes); i++) {
        check_cross_entropy(row, shapes[i], -100);
        check_cross_entropy(row, shapes[i], -1); /* not a class */
        check_cross_entropy(row, shapes[i], 0);  /* a class */
    }
    check_cross_entropy(row, REEL_SHAPE(3, 1061), -100);
    check_cross_entropy(row, REEL_SHAPE(LARGE / 11, 11), -1);
}

RUN(softmax, reel_softmax(in[0], c->axis))
RUN(log_softmax, reel_log_softmax(in[0], c->axis))
RUN(mse_loss, reel_mse_loss(in[0], in[1], .reduction = c->reduction))
RUN(cross_entropy,
    reel_cross_entropy(in[0], in[1], .reduction = c->reduction, .ignore_index = c->ignore_index))

const op_row loss_rows[] = {
    {"softmax", {softmax_cases, run_softmax, softmax}, FLOATS},
    {"log_softmax", {softmax_cases, run_log_softmax, log_softmax}, FLOATS},
    {"mse_loss", {mse_cases, run_mse_loss, mse_loss}, FLOATS},
    {"cross_entropy", {cross_entropy_cases, run_cross_entropy, cross_entropy}, FLOATS},
    {0},
};
