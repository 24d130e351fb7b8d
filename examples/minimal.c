/* Trains a classifier in mixed precision. Stop it and run it again: it resumes from run.h5. */
#include <reel/reel.h>
#define DATA "/usr/share/datasets/fashion-mnist/train-"

int main(void) {
    reel_scope all = reel_scope_open();
    reel_use_device(reel_best_device());
    reel_module net = reel_sequential(reel_nn_flatten(), reel_nn_linear(784, 128), reel_nn_relu(),
                                      reel_nn_linear(128, 10));
    reel_optim adamw = reel_adamw(reel_parameters(net), .lr = 1e-3, .clip_norm = 1);
    reel_amp amp = reel_amp_new(.dtype = REEL_F16);
    reel_dataset set = reel_dataset_idx(DATA "images-idx3-ubyte.gz", DATA "labels-idx1-ubyte.gz");
    reel_loader data = reel_loader_new(set, .batch_size = 100, .shuffle = true);
    reel_checkpoint run =
        reel_checkpoint_new("run.h5", .model = net, .optim = adamw, .amp = amp, .loader = data);
    reel_checkpoint_resume(run);

    while (reel_ok() && reel_loader_epoch(data) < 2) {
        reel_scope step = reel_scope_open();
        reel_autocast(amp); /* until this scope closes */
        reel_batch batch = reel_loader_next(data);
        reel_tensor logits = reel_forward(net, reel_div(batch.x, reel_scalar(255)));
        reel_tensor loss = reel_cross_entropy(logits, batch.y);
        reel_amp_backward(amp, loss);
        reel_amp_step(amp, adamw); /* unscale, clip, update or skip, clear gradients */
        if (reel_loader_steps(data) % 200 == 0 && reel_checkpoint_save(run) == REEL_OK)
            printf("step %d: loss %.3f\n", (int)reel_loader_steps(data), reel_item(loss));
        reel_scope_close(step);
    }
    reel_status saved = reel_checkpoint_save(run);
    return reel_scope_close(all) != REEL_OK || saved != REEL_OK;
}
