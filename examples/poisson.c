/* A physics-informed net. It learns the u with u'' = -pi^2 sin(pi x) and u(0) = u(1) = 0 from the
 * equation alone. The loss holds a second derivative, so its gradient is a third. */
#include <reel/reel.h>

enum { STEPS = 600, POINTS = 64, WIDTH = 32 };
static const double pi = 3.141592653589793;

/* The factor x (1 - x) makes the boundary values hold exactly. */
static reel_tensor solution(reel_module net, reel_tensor x) {
    return reel_mul(reel_mul(x, reel_sub(reel_scalar(1), x)), reel_forward(net, x));
}

static reel_tensor sine(reel_tensor x) { return reel_sin(reel_mul(x, reel_scalar(pi))); }

/* Each y depends on its own x alone, so the gradient of their sum holds every derivative. */
static reel_tensor derivative(reel_tensor y, reel_tensor x) {
    return reel_gradient(reel_sum_all(y), x, .create_graph = true);
}

int main(void) {
    reel_scope all = reel_scope_open();
    reel_use_device(reel_best_device());
    reel_module net =
        reel_sequential(reel_nn_linear(1, WIDTH), reel_nn_tanh(), reel_nn_linear(WIDTH, WIDTH),
                        reel_nn_tanh(), reel_nn_linear(WIDTH, 1));
    reel_optim adam = reel_adam(reel_parameters(net), .lr = 1e-2);
    reel_cosine_lr(adam, STEPS);

    while (reel_ok() && reel_optim_steps(adam) < STEPS) {
        reel_scope step = reel_scope_open();
        reel_tensor x = reel_set_requires_grad(reel_rand(REEL_SHAPE(POINTS, 1), REEL_F32), true);
        reel_tensor curvature = derivative(derivative(solution(net, x), x), x);
        reel_backward(reel_mse_loss(curvature, reel_mul(sine(x), reel_scalar(-pi * pi))),
                      .only = reel_parameters(net));
        reel_optim_step(adam);
        reel_scope_close(step);
    }

    reel_tensor x = reel_rand(REEL_SHAPE(1000, 1), REEL_F32);
    reel_tensor error = reel_abs(reel_sub(solution(net, x), sine(x)));
    printf("largest_error=%.5f\n", reel_item(reel_max(error, REEL_ALL_AXES, false)));
    return reel_scope_close(all) != REEL_OK;
}
