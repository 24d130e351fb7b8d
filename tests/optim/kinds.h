/* Every kind of optimizer, with all its state in use, and a small problem for it. */
#ifndef TESTS_OPTIM_KINDS_H
#define TESTS_OPTIM_KINDS_H

#include "tests/optim/signum.h"
#include "tests/support/same_state.h"
#include "tests/support/support.h"

enum { KINDS = 17, AMSGRAD = 3 };

static inline reel_optim optimizer_of_kind(int kind, reel_params p) {
    switch (kind) {
    case 0: return reel_sgd(p, .lr = 0.1, .momentum = 0.9);
    case 1: return reel_adam(p, .lr = 0.1);
    case 2: return reel_adamw(p, .lr = 0.1);
    case AMSGRAD: return reel_adamw(p, .lr = 0.1, .beta2 = 0.5, .amsgrad = true);
    case 4: return reel_asgd(p, .lr = 0.1, .lambd = 0.5, .t0 = 0);
    case 5: return reel_rmsprop(p, .momentum = 0.5, .centered = true);
    case 6: return reel_adagrad(p, .lr = 0.1, .lr_decay = 0.5);
    case 7: return reel_adadelta(p, .eps = 0.01);
    case 8: return reel_adamax(p, .lr = 0.1);
    case 9: return reel_nadam(p, .lr = 0.1);
    case 10: return reel_radam(p, .lr = 0.1);
    case 11: return reel_lion(p, .lr = 0.1);
    case 12: return reel_adafactor(p, .lr = 0.1);
    case 13: return reel_lamb(p, .lr = 0.1, .clip_norm = 1);
    case 14: return reel_lars(p, .trust_coefficient = 0.1);
    case 15: return reel_muon(p, .lr = 0.1);
    default: return reel_optim_new(p, &signum, .lr = 0.1, .momentum = 0.5);
    }
}

/* A scheduled optimizer of two random matrices. */
static inline reel_optim new_problem(int kind, reel_dtype dtype, uint64_t seed) {
    reel_seed(seed);
    reel_params params = reel_params_new();
    reel_params_add(params, "a", reel_set_requires_grad(reel_randn(REEL_SHAPE(2, 3), dtype), true));
    reel_params_add(params, "b", reel_set_requires_grad(reel_randn(REEL_SHAPE(3, 2), dtype), true));
    reel_optim optim = optimizer_of_kind(kind, params);
    reel_chained_lr(optim, reel_warmup_lr(optim, 2), reel_exponential_lr(optim, 0.9));
    return optim;
}

/* The gradient of "b" is `factor` times an ordinary one. That of "a" is missing at step 1. */
static inline void give_gradients(reel_amp amp, reel_optim optim, int step, double factor) {
    reel_scope scope = reel_scope_open();
    for (int i = step == 1; i < 2; i++) {
        reel_tensor w = reel_params_at(reel_optim_params(optim), i);
        reel_tensor gradient =
            reel_mul(reel_detach(w), reel_scalar((i ? factor : 1) * (1.5 - step)));
        reel_amp_backward(amp, w, .gradient = reel_materialize(gradient));
    }
    reel_scope_close(scope);
}

static inline void assert_same_problem(reel_optim a, reel_optim b) {
    assert_same_state(reel_optim_params(a), reel_optim_params(b));
    assert_same_state(a, b);
}

#endif
