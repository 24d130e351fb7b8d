/* A run that stops at any step and resumes in a new process ends with an unbroken run's bits. */
#include "tests/io/scratch.h"
#include "tests/optim/kinds.h"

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
    training run = {
        .loader = reel_loader_new(images(), .batch_size = BATCH, .shuffle = true, .seed = seed)};
    reel_seed(seed);
    run.body = reel_sequential(reel_nn_conv2d(2, 4, 3, .padding = 1), reel_nn_batch_norm(4),
                               reel_nn_relu(), reel_nn_max_pool2d(2), reel_nn_flatten(),
                               reel_nn_dropout(0.25));
    run.head = reel_nn_linear(4 * 3 * 3, 3);
    run.model = reel_sequential(run.body, run.head);
    run.body_optim = reel_adamw(reel_parameters(run.body), .lr = 1e-2, .clip_norm = 1);
    run.head_optim =
        reel_sgd(reel_parameters(run.head), .lr = 0.1, .momentum = 0.9, .dampening = 0.1);
    reel_one_cycle_lr(run.body_optim, STEPS);
    reel_cosine_lr(run.head_optim, STEPS, .warmup_steps = 2);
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
    training run = new_training(reel_parse_precision(precision, NULL), 99);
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
    training run = new_training(reel_parse_precision(precision, NULL), 7);
    assert_int_equal(finish(&run, "unbroken.h5"), REEL_OK);
    bytes unbroken = read_file("unbroken.h5");

    run = new_training(reel_parse_precision(precision, NULL), 7);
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

static reel_checkpoint checkpoint_of_problem(reel_optim optim) {
    return reel_checkpoint_new("problem.h5", .model = reel_optim_params(optim), .optim = optim);
}

/* `ema` may be NULL. With one, a metric that never improves is also reported. */
static void take_steps(reel_optim optim, reel_ema ema, int first, int end) {
    reel_amp amp = reel_amp_new(.dtype = REEL_F32);
    for (int step = first; step < end; step++) {
        give_gradients(amp, optim, step, 1);
        assert_true(reel_optim_step(optim));
        if (ema) reel_ema_update(ema);
        if (ema) reel_plateau_lr_step(optim, step);
    }
}

TEST(every_optimizer_resumes) {
    for (int kind = 0; kind < KINDS; kind++) {
        reel_optim unbroken = new_problem(kind, REEL_F32, 1),
                   resumed = new_problem(kind, REEL_F32, 2);
        take_steps(unbroken, NULL, 0, 3);
        assert_int_equal(reel_checkpoint_save(checkpoint_of_problem(unbroken)), REEL_OK);
        take_steps(unbroken, NULL, 3, 7);
        assert_true(reel_checkpoint_resume(checkpoint_of_problem(resumed)));
        take_steps(resumed, NULL, 3, 7);
        assert_same_problem(resumed, unbroken);
    }
}

TEST(no_optimizer_loads_the_state_of_another) {
    reel_checkpoint checkpoints[KINDS];
    for (int kind = 0; kind < KINDS; kind++)
        checkpoints[kind] = checkpoint_of_problem(new_problem(kind, REEL_F32, 0));
    for (int saved = 0; saved < KINDS; saved++) {
        assert_int_equal(reel_checkpoint_save(checkpoints[saved]), REEL_OK);
        for (int kind = 0; kind < KINDS; kind++) {
            if (kind == saved) continue;
            reel_checkpoint_load(checkpoints[kind]);
            assert_error(REEL_ERROR_FORMAT, "nothing was loaded");
        }
    }
    reel_checkpoint_load(checkpoints[1]);
    assert_error(REEL_ERROR_FORMAT, "missing: optim/kind.adam", "unexpected: optim/kind.signum");
}

typedef struct watched_run {
    reel_optim optim;
    reel_ema ema;
    reel_checkpoint checkpoint;
} watched_run;

static watched_run new_watched_run(uint64_t seed) {
    watched_run run = {new_problem(0, REEL_F32, seed)};
    reel_plateau_lr(run.optim, .patience = 1, .cooldown = 1, .factor = 0.5);
    run.ema = reel_ema_new(reel_optim_params(run.optim), .warmup = true);
    run.checkpoint = checkpoint_of_problem(run.optim);
    reel_checkpoint_add(run.checkpoint, "ema", run.ema);
    return run;
}

TEST(a_plateau_and_a_moving_average_resume) {
    for (int stop = 0; stop < 6; stop++) {
        watched_run unbroken = new_watched_run(1), resumed = new_watched_run(2);
        take_steps(unbroken.optim, unbroken.ema, 0, stop);
        assert_int_equal(reel_checkpoint_save(unbroken.checkpoint), REEL_OK);
        take_steps(unbroken.optim, unbroken.ema, stop, 7);
        assert_true(reel_checkpoint_resume(resumed.checkpoint));
        take_steps(resumed.optim, resumed.ema, stop, 7);
        assert_same_problem(resumed.optim, unbroken.optim);
        assert_same_state(resumed.ema, unbroken.ema);
        assert_true(fabs(reel_optim_lr(resumed.optim, 0) - 0.1 / 4 * pow(0.9, 7)) < 1e-15);
    }
}

TEST(a_run_is_not_saved_with_its_average_swapped_in) {
    watched_run run = new_watched_run(1);
    reel_ema_swap(run.ema);
    assert_int_equal(reel_checkpoint_save(run.checkpoint), REEL_ERROR_ARGUMENT);
    assert_int_equal(count_files("."), 0);
    assert_int_equal(reel_checkpoint_save(checkpoint_of_problem(run.optim)), REEL_OK);
}

int main(int argc, char **argv) {
    if (argc == 2) return resume_and_finish(argv[1]);
    const struct CMUnitTest tests[] = {
        FILE_CASE(in_fp32),
        FILE_CASE(in_bf16),
        FILE_CASE(in_fp16),
        FILE_CASE(every_optimizer_resumes),
        FILE_CASE(no_optimizer_loads_the_state_of_another),
        FILE_CASE(a_plateau_and_a_moving_average_resume),
        FILE_CASE(a_run_is_not_saved_with_its_average_swapped_in),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
