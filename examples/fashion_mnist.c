/* A small convolutional network on Fashion-MNIST, with mixed precision and exact resume.
 * Under mpirun or srun, the ranks share each batch. */
#include "flags.h"
#include "progress.h"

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

typedef struct training {
    reel_module net;
    reel_optim adamw;
    reel_amp amp;
    reel_loader loader;
    reel_checkpoint checkpoint; /* NULL without --checkpoint */
    int64_t last_step;
} training;

/* The schedule's length follows from the batch, so a run can only resume with the same one. */
static void list_recipe(void *context, reel_visitor *visitor) {
    const flags *given = context;
    reel_visit_constant(visitor, "batch", given->batch);
}

static reel_checkpoint checkpoint_of(const training *run, const flags *given) {
    reel_checkpoint checkpoint =
        reel_checkpoint_new(given->checkpoint, .model = run->net, .optim = run->adamw,
                            .amp = run->amp, .loader = run->loader);
    reel_checkpoint_add(checkpoint, "recipe", reel_stateful_new(list_recipe, (void *)given));
    return checkpoint;
}

static training prepare(const flags *given, reel_dataset data) {
    reel_seed(given->seed);
    training run = {.net = network()};
    run.amp = flags_amp(given, run.net);
    run.adamw = reel_adamw(reel_parameters(run.net), .lr = 3e-3, .weight_decay = 0.01);
    run.loader = reel_loader_new(data, .batch = given->batch, .shuffle = true, .seed = given->seed);

    int64_t steps = EPOCHS * reel_loader_batches(run.loader);
    reel_one_cycle(run.adamw, steps);
    run.last_step = steps < given->stop_after ? steps : given->stop_after;

    reel_data_parallel(run.net, run.adamw, .shard_optimizer = given->shard_optimizer,
                       .bf16_transfer = given->bf16_transfer);
    if (given->checkpoint) run.checkpoint = checkpoint_of(&run, given);
    return run;
}

/* Steps are counted by the loader, since the optimizer leaves out those that fp16 skips. */
static int64_t steps_done(const training *run) { return reel_loader_steps(run->loader); }

static void train_step(const training *run, progress *bar) {
    reel_scope step = reel_scope_open();
    reel_autocast(run->amp);
    reel_batch batch = reel_loader_next(run->loader);
    reel_tensor loss = reel_cross_entropy(reel_forward(run->net, normalise(batch.x)), batch.y);
    reel_amp_backward(run->amp, loss, .count = batch.size);
    reel_amp_step(run->amp, run->adamw);
    progress_step(bar, loss, batch.size);
    reel_scope_close(step);
}

/* Returns the seconds that it took. A save that fails here is logged, and training goes on. */
static double train(const training *run, int64_t save_every) {
    progress bar = progress_start(steps_done(run), run->last_step);
    while (reel_ok() && steps_done(run) < run->last_step) {
        train_step(run, &bar);
        if (run->checkpoint && steps_done(run) % save_every == 0 &&
            steps_done(run) < run->last_step)
            reel_checkpoint_save(run->checkpoint);
    }
    return progress_finish(&bar);
}

static double count_correct(const training *run, reel_loader loader) {
    reel_scope step = reel_scope_open();
    reel_no_grad();
    reel_autocast(run->amp);
    reel_batch batch = reel_loader_next(loader);
    reel_tensor guesses = reel_argmax(reel_forward(run->net, normalise(batch.x)), 1, false);
    double correct = reel_item(reel_sum(reel_eq(guesses, batch.y), REEL_ALL_AXES, false));
    reel_scope_close(step);
    return correct;
}

static double accuracy(const training *run, reel_dataset data) {
    reel_loader loader = reel_loader_new(data, .batch = (int64_t)TEST_BATCH * reel_world_size());
    double correct = 0;
    reel_eval(run->net);
    while (reel_ok() && reel_loader_epoch(loader) == 0) correct += count_correct(run, loader);
    reel_train(run->net);
    return reel_sum_over_ranks(correct) / (double)reel_dataset_size(data);
}

/* Returns whether all went well, the last save included. */
static bool train_and_test(const flags *given) {
    reel_dataset train_set = read_dataset(given->data, "train");
    reel_dataset test_set = read_dataset(given->data, "t10k");
    training run = prepare(given, train_set);
    bool resumed = run.checkpoint && reel_checkpoint_resume(run.checkpoint);
    if (!reel_ok()) return false;
    announce_run(given, run.amp, resumed, steps_done(&run));

    bool up_to_date = resumed && steps_done(&run) >= run.last_step;
    double seconds = train(&run, given->save_every);
    bool saved = !run.checkpoint || up_to_date || reel_checkpoint_save(run.checkpoint) == REEL_OK;

    double test_accuracy = accuracy(&run, test_set);
    if (reel_ok() && reel_world_rank() == 0)
        printf("steps=%" PRId64 " train_seconds=%.3f test_accuracy=%.4f\n", steps_done(&run),
               seconds, test_accuracy);
    return saved;
}

int main(int argc, char **argv) {
    flags given = flags_parse(argc, argv, &example);
    reel_scope all = reel_scope_open();
    reel_join_world(.timeout = given.timeout);
    reel_use_device(flags_device(&given));
    bool succeeded = train_and_test(&given);
    return reel_scope_close(all) != REEL_OK || !succeeded;
}
