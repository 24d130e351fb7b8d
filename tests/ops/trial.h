/* One case in one dtype: its inputs, and what must come of them. */
#ifndef TESTS_OPS_TRIAL_H
#define TESTS_OPS_TRIAL_H

#include "tests/ops/table.h"

typedef struct trial {
    const op_case *c;
    reel_dtype dtype, result_dtype;
    array in[MAX_OPERANDS], result;
    array incoming; /* the gradient of the result */
    bool has_gradient[MAX_OPERANDS];
    /* Equal terms have equal errors, which add up where those of random terms would cancel. */
    double repeats;
} trial;

/* With `repeated`, the first input and the incoming gradient repeat along axis 0. */
trial draw_trial(const op_case *c, reel_dtype dtype, bool repeated);
reel_dtype operand_dtype(operand_kind kind, reel_dtype dtype);

/* The derivative of sum(incoming * reference) along a random direction of one input. */
typedef struct slope {
    array direction;
    double value, tolerance;
} slope;

slope finite_difference(const trial *t, int input);

#endif
