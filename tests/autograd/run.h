/* A small training run, for the suites about memory. */
#ifndef TESTS_AUTOGRAD_RUN_H
#define TESTS_AUTOGRAD_RUN_H

#include <reel/reel.h>

typedef struct run {
    reel_module net;
    reel_optim optim;
    reel_amp amp;
    reel_tensor x, y;
} run;

static inline run new_run(reel_module net, reel_shape input, reel_dtype precision) {
    run self = {net, reel_adamw(reel_parameters(net), .clip_norm = 1),
                reel_amp_new(.dtype = precision, .init_scale = 8), reel_randn(input, REEL_F32),
                reel_randint(REEL_SHAPE(input.dim[0]), 0, 3)};
    reel_cosine_lr(self.optim, 20000);
    return self;
}

static inline reel_tensor loss_of(const run *self) {
    reel_autocast(self->amp);
    return reel_cross_entropy(reel_forward(self->net, self->x), self->y);
}

static inline void train_step(const run *self) {
    reel_scope scope = reel_scope_open();
    reel_amp_backward(self->amp, loss_of(self));
    reel_amp_step(self->amp, self->optim);
    reel_scope_close(scope);
}

#endif
