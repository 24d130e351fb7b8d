/* A user's program, which knows Reel only as it is installed. Usage: train CHECKPOINT STEPS */
#include <reel/reel.h>
#include <stdlib.h>

int main(int argc, char **argv) {
    if (argc != 3) return 2;
    reel_scope all = reel_scope_open();
    reel_tensor x = reel_randn(REEL_SHAPE(100, 4), REEL_F32);
    reel_tensor y = reel_sum(x, REEL_AXES(1), true);
    reel_loader data = reel_loader_new(reel_dataset_of(x, y), .batch_size = 16, .shuffle = true);
    reel_module first = reel_nn_linear(4, 32), last = reel_nn_linear(32, 1);
    reel_module net = reel_sequential(first, reel_nn_relu(), reel_nn_dropout(0.05), last);
    reel_fit_result run =
        reel_fit(.model = net, .loss = reel_fit_mse_loss, .loader = data, .progress = false,
                 .optim = reel_adamw(reel_parameters(net), .lr = 0.02), .checkpoint = argv[1],
                 .steps = 100, .stop_after = strtol(argv[2], NULL, 10));
    reel_eval(net);
    double error = reel_item(reel_mse_loss(reel_forward(net, x), y));
    printf("from step %d to %a: %s\n", (int)run.first_step, error,
           error < 0.1 ? "learnt" : "not yet");
    return reel_scope_close(all) != REEL_OK || reel_fit_exit_status(run);
}
