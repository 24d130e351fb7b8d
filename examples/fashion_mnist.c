/* A small convolutional network on Fashion-MNIST, with mixed precision and exact resume.
 * Under mpirun or srun, the ranks share each batch. */
#include "training.h"

#include <inttypes.h>
#include <limits.h>
#include <reel/reel.h>
#include <unistd.h>

enum { SIDE = 28, CLASSES = 10, EPOCHS = 3, TEST_BATCH = 250 };

static const usage example = {
    .summary = "Trains a small convolutional network on Fashion-MNIST, and tests it.",
    .data_help = "the folder of the four IDX files, plain or .gz",
    .data = "/usr/share/datasets/fashion-mnist",
    .batch = 128,
};

/* Reads FOLDER/PART-CONTENTS-ubyte, or the same with .gz. */
static reel_tensor read_file(const char *folder, const char *part, const char *contents) {
    static const char *const endings[] = {"", ".gz"};
    char path[PATH_MAX];
    for (int i = 0; i < 2; i++) {
        snprintf(path, sizeof path, "%s/%s-%s-ubyte%s", folder, part, contents, endings[i]);
        if (access(path, F_OK) == 0) return reel_read_idx(path);
    }
    reel_fail(REEL_ERROR_IO,
              "found no %s-%s-ubyte, plain or .gz, in %s: install the package "
              "dataset-fashion-mnist, or name the data's folder with --data",
              part, contents, folder);
    return NULL;
}

/* The shapes are checked here so that a wrong test file is found before training, not after. */
static reel_dataset read_dataset(const char *folder, const char *part) {
    reel_tensor images = read_file(folder, part, "images-idx3");
    reel_tensor labels = read_file(folder, part, "labels-idx1");
    reel_shape x = reel_shape_of(images), y = reel_shape_of(labels);
    if (x.rank != 3 || x.dim[0] == 0 || x.dim[1] != SIDE || x.dim[2] != SIDE)
        reel_fail(REEL_ERROR_FORMAT, "%s/%s-images-idx3-ubyte holds no images of %d x %d", folder,
                  part, SIDE, SIDE);
    else if (y.rank != 1 || y.dim[0] != x.dim[0])
        reel_fail(REEL_ERROR_FORMAT,
                  "%s/%s-labels-idx1-ubyte does not hold one label for each of %" PRId64 " images",
                  folder, part, x.dim[0]);
    return reel_dataset_of(images, labels);
}

/* Bytes [N, H, W] to [N, 1, H, W], with mean 0 and deviation 1. The ops fuse into one pass. */
static reel_tensor normalise(reel_tensor images) {
    reel_tensor x = reel_div(reel_unsqueeze(images, 1), reel_scalar(255));
    return reel_div(reel_sub(x, reel_scalar(0.286)), reel_scalar(0.353));
}

/* Halves the image's side. The convolution has no bias, which the batch norm would cancel. */
static reel_module stage(int64_t in_channels, int64_t out_channels) {
    return reel_sequential(
        reel_nn_conv2d(in_channels, out_channels, 3, .padding = 1, .bias = false),
        reel_nn_batch_norm(out_channels), reel_nn_relu(), reel_nn_max_pool2d(2));
}

static reel_module network(void) {
    return reel_sequential(stage(1, 32), stage(32, 64), reel_nn_flatten(),
                           reel_nn_linear(64 * (SIDE / 4) * (SIDE / 4), 128), reel_nn_relu(),
                           reel_nn_linear(128, CLASSES));
}

static reel_tensor loss_of(void *net, reel_batch batch, reel_loss_details *details) {
    details->output = reel_forward(net, normalise(batch.x));
    return reel_cross_entropy(details->output, batch.y);
}

/* The schedule's length follows from the batch, so a run can only resume with the same one. */
static void list_recipe(void *context, reel_visitor *visitor) {
    const flags *given = context;
    reel_visit_constant(visitor, "batch", given->batch);
}

static int train_and_test(flags *given) {
    reel_dataset train_set = read_dataset(given->data, "train");
    reel_dataset test_set = read_dataset(given->data, "t10k");
    reel_seed(given->seed);
    reel_module net = network();
    reel_amp amp = amp_for(net);
    reel_optim adamw = reel_adamw(reel_parameters(net), .lr = 3e-3, .weight_decay = 0.01);
    reel_loader data = reel_loader_new(train_set, .batch_size = given->batch, .shuffle = true,
                                       .seed = given->seed);
    reel_loader test =
        reel_loader_new(test_set, .batch_size = (int64_t)TEST_BATCH * reel_world_size());
    reel_one_cycle_lr(adamw, EPOCHS * reel_loader_batches(data));

    reel_fit_result result =
        train(given,
              reel_fit_plan(.model = net, .loss = loss_of, .optim = adamw, .amp = amp,
                            .loader = data, .epochs = EPOCHS, .validation = test,
                            .validate_epochs = 0, .metrics = reel_metrics_new(.accuracy = true),
                            .monitor = "accuracy", .state = reel_stateful_new(list_recipe, given)));
    if (has_result(result) && reel_ok() && reel_world_rank() == 0)
        printf("steps=%" PRId64 " train_seconds=%.3f test_accuracy=%.4f\n", result.step,
               result.seconds, result.last);
    return reel_fit_exit_status(result);
}

int main(int argc, char **argv) {
    flags given = flags_parse(argc, argv, &example);
    reel_scope all = reel_scope_open();
    begin_run(&given);
    return end_run(all, train_and_test(&given));
}
