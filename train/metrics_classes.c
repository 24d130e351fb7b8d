#include "train/metrics_classes.h"

#include "base/error.h"
#include "base/shape.h"

#include <reel/ops.h>

static bool fits_without(const reel_shape *scores, int axis, const reel_shape *target) {
    if (target->rank != scores->rank - 1 || axis < 0 || axis >= scores->rank) return false;
    for (int i = 0; i < target->rank; i++)
        if (target->dim[i] != scores->dim[i + (i >= axis)]) return false;
    return true;
}

static int infer_axis(const reel_shape *scores, const reel_shape *target) {
    if (scores->rank <= 2) return -1;
    bool second = fits_without(scores, 1, target),
         last = fits_without(scores, scores->rank - 1, target);
    RL_REQUIRE(!(second && last) && !rl_same_shape(scores, target), REEL_ERROR_SHAPE,
               "the classes of scores %s may lie along axis 1 or the last: give the metrics a "
               ".class_axis",
               RL_SHAPE_TEXT(*scores));
    return second ? 1 : -1;
}

/* From 0. */
static int class_axis(reel_metrics_options *options, const reel_prediction *seen) {
    reel_shape scores = reel_shape_of(seen->output), target = reel_shape_of(seen->target);
    int given =
        options->class_axis == REEL_INFER_AXIS ? infer_axis(&scores, &target) : options->class_axis;
    int axis = given < 0 ? given + scores.rank : given;
    bool fits = reel_dtype_is_float(reel_dtype_of(seen->target))
                    ? rl_same_shape(&scores, &target) && axis >= 0 && axis < scores.rank
                    : fits_without(&scores, axis, &target);
    if (RL_REQUIRE(fits, REEL_ERROR_SHAPE,
                   "accuracy cannot compare scores %s, with classes along axis %d, and %s targets "
                   "%s: it takes integer classes without that axis, or probabilities with it",
                   RL_SHAPE_TEXT(scores), given, reel_dtype_name(reel_dtype_of(seen->target)),
                   RL_SHAPE_TEXT(target)))
        options->class_axis = given;
    return axis;
}

/* How many classes come before the target's. That needs no sorting. A NaN comes before all. */
static reel_tensor is_among_best(reel_tensor scores, int axis, reel_tensor classes, int64_t k) {
    reel_shape along = reel_shape_of(classes);
    for (int i = 0; i < along.rank; i++) along.dim[i] = i == axis ? reel_size(scores, axis) : 1;
    reel_tensor numbers = reel_reshape(reel_arange(reel_size(scores, axis), REEL_I64), along);
    reel_tensor own = reel_gather(scores, axis, classes);
    reel_tensor behind =
        reel_where(reel_lt(numbers, classes), reel_lt(scores, own), reel_le(scores, own));
    reel_tensor place = reel_sum(reel_logical_not(behind), REEL_AXES(axis), true);
    return reel_logical_and(reel_lt(place, reel_integer(k)), reel_eq(own, own));
}

reel_tensor rl_count_hits(reel_metrics_options *options, const reel_prediction *seen, int64_t k) {
    if (!RL_REQUIRE(seen->output && seen->target, REEL_ERROR_ARGUMENT,
                    "accuracy needs an output and a target: in a loss function, set "
                    "details->output to the scores"))
        return NULL;
    if (reel_numel(seen->target) == 0) return reel_zeros(REEL_SHAPE(2), REEL_F64);
    int axis = class_axis(options, seen);
    if (!reel_ok()) return NULL;
    reel_tensor classes = reel_dtype_is_float(reel_dtype_of(seen->target))
                              ? reel_argmax(seen->target, axis, true)
                              : reel_unsqueeze(reel_cast(seen->target, REEL_I64), axis);
    reel_tensor counts = reel_ne(classes, reel_integer(options->ignore_index));
    classes = reel_where(counts, classes, reel_integer(0));
    reel_tensor hits = reel_logical_and(counts, is_among_best(seen->output, axis, classes, k));
    reel_tensor sums[] = {reel_sum(hits, REEL_ALL_AXES, false),
                          reel_sum(counts, REEL_ALL_AXES, false)};
    return reel_cast(reel_stack(sums, 2, 0), REEL_F64);
}
