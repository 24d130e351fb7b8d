/* The problem on which optimizers are compared with PyTorch 2.14: five steps on the f64 loss
 * sum([0.5, 1, 2] * w^2), from w = [1, -2, 3]. */
#ifndef TESTS_OPTIM_BOWL_H
#define TESTS_OPTIM_BOWL_H

#include "tests/support/support.h"

#define BOWL_TOLERANCE 1e-11 /* the expected values have 12 digits */

static inline reel_params only(reel_tensor w) {
    reel_params params = reel_params_new();
    reel_params_add(params, "w", reel_set_requires_grad(w, true));
    return params;
}

static inline reel_params bowl(void) { return only(TENSOR(REEL_F64, REEL_SHAPE(3), 1, -2, 3)); }

static inline reel_tensor descend(reel_optim optim) {
    reel_tensor w = reel_params_at(reel_optim_params(optim), 0);
    for (int step = 0; step < 5; step++) {
        reel_backward(reel_square(w), .gradient = VECTOR(0.5, 1, 2));
        assert_true(reel_optim_step(optim));
    }
    return w;
}

#endif
