// Training from C++, which has the plain functions where C has the option macros.
#include <reel/reel.h>

int main() {
    reel_scope all = reel_scope_open();
    reel_use_device(REEL_CPU);
    reel_module layers[] = {reel_nn_linear_with(2, 8, nullptr), reel_nn_tanh(),
                            reel_nn_linear_with(8, 1, nullptr)};
    reel_module net = reel_sequential_of(layers, 3);
    reel_adam_options options;
    reel_adamw_defaults(&options, sizeof options);
    options.lr = 0.03;
    reel_optim adamw = reel_adamw_with(reel_parameters(net), &options);

    reel_tensor x = reel_randn(REEL_SHAPE(64, 2), REEL_F32), y = reel_sum(x, REEL_AXES(1), true);
    double loss = 1;
    for (int i = 0; i < 200; i++) {
        reel_scope step = reel_scope_open();
        reel_tensor error = reel_mse_loss_with(reel_forward(net, x), y, nullptr);
        reel_backward_with(error, nullptr);
        reel_optim_step(adamw);
        loss = reel_item(error);
        reel_scope_close(step);
    }
    return reel_scope_close(all) != REEL_OK || loss > 0.05;
}
