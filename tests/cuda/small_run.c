#include "tests/cuda/small_run.h"

#include <string.h>

enum { SAMPLES = 120, CLASSES = 5, SIDE = 8, CHANNELS = 8 };

small_run small_run_new(reel_device device, reel_dtype precision, int64_t batch) {
    small_run run = {device};
    reel_use_device(REEL_CPU);
    reel_seed(3);
    reel_tensor x = reel_randn(REEL_SHAPE(SAMPLES, 3, SIDE, SIDE), REEL_F32);
    reel_dataset set = reel_dataset_of(x, reel_randint(REEL_SHAPE(SAMPLES), 0, CLASSES));
    run.loader = reel_loader_new(set, .batch_size = batch, .shuffle = true);
    reel_use_device(device);
    run.net = reel_sequential(
        reel_nn_conv2d(3, CHANNELS, 3, .padding = 1, .bias = false), reel_nn_batch_norm(CHANNELS),
        reel_nn_relu(), reel_nn_max_pool2d(2), reel_nn_conv2d(CHANNELS, CHANNELS, 3, .groups = 2),
        reel_nn_gelu(), reel_nn_flatten(), reel_nn_dropout(0.2), reel_nn_linear(4 * CHANNELS, 16),
        reel_nn_relu(), reel_nn_linear(16, CLASSES));
    run.optim = reel_sgd(reel_parameters(run.net), .lr = 0.05, .momentum = 0.9, .clip_norm = 1);
    reel_cosine_lr(run.optim, 100);
    run.amp = reel_amp_new(.dtype = precision, .model = run.net, .init_scale = 256);
    return run;
}

reel_tensor small_run_step(const small_run *run, int64_t shift) {
    reel_scope scope = reel_scope_open();
    reel_use_device(run->device);
    reel_autocast(run->amp);
    reel_batch batch = reel_loader_next(run->loader);
    reel_tensor labels = shift ? reel_add(batch.y, reel_integer(shift)) : batch.y;
    reel_tensor loss = reel_cross_entropy(reel_forward(run->net, batch.x), labels);
    reel_amp_backward(run->amp, loss);
    reel_amp_step(run->amp, run->optim);
    return reel_scope_return(scope, reel_detach(loss));
}

reel_checkpoint small_run_checkpoint(const small_run *run, const char *path) {
    return reel_checkpoint_new(path, .model = run->net, .optim = run->optim, .amp = run->amp,
                               .loader = run->loader);
}

reel_tensor small_run_weights(const small_run *run) {
    reel_scope scope = reel_scope_open();
    reel_no_grad();
    reel_use_device(REEL_CPU);
    reel_params params = reel_parameters(run->net);
    int64_t count = reel_params_numel(params);
    reel_tensor all = reel_zeros(REEL_SHAPE(count), REEL_F32);
    for (int i = reel_params_count(params) - 1; i >= 0; i--) {
        reel_tensor weight = reel_flatten(reel_to_device(reel_params_at(params, i), REEL_CPU), 0);
        count -= reel_numel(weight);
        reel_assign(reel_slice(all, 0, count, count + reel_numel(weight), 1), weight);
    }
    return reel_scope_return(scope, all);
}

double largest_difference(reel_tensor a, reel_tensor b) {
    reel_tensor difference =
        reel_sub(reel_cast(reel_to_device(a, REEL_CPU), REEL_F64), reel_to_device(b, REEL_CPU));
    return reel_item(reel_max(reel_abs(difference), REEL_ALL_AXES, false));
}

bool is_simulated(void) { return strstr(reel_device_description(test_device()), "Simulated"); }
