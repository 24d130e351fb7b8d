/* A run that stops at any step and resumes in a new process ends with an unbroken run's bits. */
#include "tests/io/scratch.h"

#include <math.h>
#include <stdlib.h>

enum {
    SAMPLES = 22,
    BATCH = 6, /* four batches to an epoch, the last of them short */
    STEPS = 11,
    BOTH_OVERFLOW = 2, /* the steps at which gradients are made to overflow */
    HEAD_OVERFLOWS = 5,
    GROWTH_INTERVAL = 6,
};

typedef struct training {
    reel_module body, head, model;
    reel_optim body_optim, head_optim;
    reel_amp amp;
    reel_loader loader;
    reel_tensor losses;
} training;

static reel_dataset images(void) {
    reel_seed(1);
    reel_tensor x = reel_randn(REEL_SHAPE(SAMPLES, 2, 6, 6), REEL_F32);
    return reel_dataset_of(x, reel_randint(REEL_SHAPE(SAMPLES), 0, 3));
}

/* All that a checkpoint must restore depends on `seed`. */
static training new_training(reel_dtype dtype, uint64_t seed) {
    training run = {.loader =
                        reel_loader_new(images(), .batch = BATCH, .shuffle = true, .seed = seed)};
    reel_seed(seed);
    run.body = reel_sequential(reel_nn_conv2d(2, 4, 3, .padding = 1), reel_nn_batch_norm(4),
                               reel_nn_relu(), reel_nn_max_pool2d(2), reel_nn_flatten(),
                               reel_nn_dropout(0.25));
    run.head = reel_nn_linear(4 * 3 * 3, 3);
    run.model = reel_sequential(run.body, run.head);
    run.body_optim = reel_adamw(reel_parameters(run.body), .lr = 1e-2, .clip_norm = 1);
    run.head_optim =
        reel_sgd(reel_parameters(run.head), .lr = 0.1, .momentum = 0.9, .dampening = 0.1);
    reel_one_cycle(run.body_optim, STEPS);
    reel_cosine(run.head_optim, STEPS, .warmup = 2);
    run.amp = reel_amp_new(.dtype = dtype, .scaling = REEL_SCALING_DYNAMIC, .init_scale = 256,
                           .growth_interval = GROWTH_INTERVAL);
    run.losses = reel_zeros(REEL_SHAPE(STEPS), REEL_F32);
    return run;
}

static reel_checkpoint checkpoint_of(const training *run, const char *path) {
    reel_checkpoint checkpoint =
        reel_checkpoint_new(path, .model = run->model, .optim = run->body_optim, .amp = run->amp,
                            .loader = run->loader);
    reel_checkpoint_add(checkpoint, "head_optim", run->head_optim);
    reel_checkpoint_add(checkpoint, "losses", run->losses);
    return checkpoint;
}

/* A term of the loss whose gradient overflows in every precision, and reaches one bias alone. */
static reel_tensor spike(reel_module module, const char *bias) {
    reel_tensor sum = reel_sum(reel_module_tensor(module, bias), REEL_ALL_AXES, false);
    return reel_mul(sum, reel_scalar(1e38));
}

typedef struct applied {
    bool body, head;
} applied;

static applied take_step(const training *run) {
    reel_scope scope = reel_scope_open();
    reel_autocast(run->amp);
    int64_t step = reel_loader_steps(run->loader);
    reel_batch batch = reel_loader_next(run->loader);
    reel_tensor loss = reel_cross_entropy(reel_forward(run->model, batch.x), batch.y);
    reel_assign(reel_select(run->losses, 0, step), reel_detach(loss));
    if (step == BOTH_OVERFLOW) loss = reel_mul(loss, reel_scalar(1e38));
    if (step == HEAD_OVERFLOWS) loss = reel_add(loss, spike(run->head, "bias"));
    reel_amp_backward(run->amp, loss);
    applied result = {.body = reel_amp_step(run->amp, run->body_optim)};
    result.head = reel_amp_step(run->amp, run->head_optim);
    reel_scope_close(scope);
    return result;
}

/* The predictions are a witness that does not depend on what the objects list as their state. */
static reel_status finish(const training *run, const char *path) {
    while (reel_ok() && reel_loader_steps(run->loader) < STEPS) take_step(run);
    reel_checkpoint result = checkpoint_of(run, path);
    reel_eval(run->model);
    reel_tensor probe = reel_ones(REEL_SHAPE(1, 2, 6, 6), REEL_F32);
    reel_checkpoint_add(result, "predictions", reel_forward(run->model, probe));
    return reel_checkpoint_save(result);
}

static int resume_and_finish(const char *precision) {
    reel_scope all = reel_scope_open();
    reel_use_device(test_device());
    training run = new_training(reel_parse_precision(precision), 99);
    bool finished = reel_checkpoint_resume(checkpoint_of(&run, "stopped.h5")) &&
                    finish(&run, "resumed.h5") == REEL_OK;
    return reel_scope_close(all) != REEL_OK || !finished;
}

static void expect_resumed_run_to_end_as(bytes unbroken, const training *run,
                                         const char *precision) {
    assert_int_equal(reel_checkpoint_save(checkpoint_of(run, "stopped.h5")), REEL_OK);
    assert_int_equal(RUN_SELF(precision), 0);
    if (!file_holds("resumed.h5", unbroken))
        fail_msg("resuming at step %d ends with other bits", (int)reel_loader_steps(run->loader));
    assert_int_equal(remove("resumed.h5"), 0);
}

static void expect_exact_resume(const char *precision) {
    training run = new_training(reel_parse_precision(precision), 7);
    assert_int_equal(finish(&run, "unbroken.h5"), REEL_OK);
    bytes unbroken = read_file("unbroken.h5");

    run = new_training(reel_parse_precision(precision), 7);
    double first_lr = reel_optim_lr(run.body_optim, 0);
    int growths = 0;
    for (int step = 0; step < STEPS; step++) {
        expect_resumed_run_to_end_as(unbroken, &run, precision);
        double scale = reel_amp_scale(run.amp);
        applied result = take_step(&run);
        assert_ok();
        assert_int_equal(result.body, step != BOTH_OVERFLOW);
        assert_int_equal(result.head, step != BOTH_OVERFLOW && step != HEAD_OVERFLOWS);
        assert_int_equal(reel_amp_scale(run.amp) < scale, !result.head);
        growths += reel_amp_scale(run.amp) > scale;
    }
    expect_resumed_run_to_end_as(unbroken, &run, precision);

    assert_true(growths > 0);
    assert_int_equal(reel_loader_epoch(run.loader), 2);
    assert_true(reel_optim_lr(run.body_optim, 0) != first_lr);
    assert_true(isfinite(reel_item(reel_sum(run.losses, REEL_ALL_AXES, false))));
}

TEST(in_fp32) { expect_exact_resume("fp32"); }
TEST(in_bf16) { expect_exact_resume("bf16"); }
TEST(in_fp16) { expect_exact_resume("fp16"); }

int main(int argc, char **argv) {
    if (argc == 2) return resume_and_finish(argv[1]);
    const struct CMUnitTest tests[] = {
        FILE_CASE(in_fp32),
        FILE_CASE(in_bf16),
        FILE_CASE(in_fp16),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
