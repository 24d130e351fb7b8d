/* Checkpoints of many ranks. A launch leaves files for the next, which has another number. */
#include "tests/dist/ranks/problems.h"

#include <sys/stat.h>
#include <unistd.h>

enum { SAMPLES = 23, BATCH = 7, STOP = 2, EPOCH = 4, STEPS = 6, NAME = 64 };
typedef enum variant { WHOLE, SHARDED, SHARDED_BY_TENSORS, VARIANTS } variant;

typedef struct training {
    reel_module model;
    reel_optim optim;
    reel_amp amp;
    reel_loader loader;
    reel_tensor seen; /* how often each sample has been, on any rank */
} training;

/* All that a checkpoint must restore depends on `seed`. */
static training new_training(variant kind, double dropout, uint64_t seed) {
    reel_dataset set =
        reel_dataset_of(noise(REEL_SHAPE(SAMPLES, 2, 2, 2), 0), reel_arange(SAMPLES, REEL_I64));
    training run = {.loader =
                        reel_loader_new(set, .batch_size = BATCH, .shuffle = true, .seed = seed),
                    .seen = reel_zeros(REEL_SHAPE(SAMPLES), REEL_I64)};
    reel_seed(seed);
    run.model = reel_sequential(reel_nn_conv2d(2, 5, 2, .padding = 1, .bias = false),
                                reel_nn_batch_norm(5), reel_nn_tanh(), reel_nn_flatten(),
                                reel_nn_dropout(dropout), reel_nn_linear(45, SAMPLES));
    reel_params w = reel_parameters(run.model);
    run.optim = kind == SHARDED_BY_TENSORS ? reel_nadam(w, .lr = 0.01, .eps = 1e-3)
                                           : reel_adamw(w, .lr = 0.01, .eps = 1e-3, .clip_norm = 1);
    reel_cosine_lr(run.optim, STEPS + 1);
    run.amp = reel_amp_new(.dtype = REEL_F32, .scaling = REEL_SCALING_DYNAMIC, .init_scale = 4,
                           .growth_interval = 3);
    make_parallel(run.model, run.optim, .bucket_bytes = 1024, .shard_optimizer = kind != WHOLE);
    return run;
}

static reel_checkpoint checkpoint_of(const training *run, const char *path) {
    reel_checkpoint checkpoint = reel_checkpoint_new(path, .model = run->model, .optim = run->optim,
                                                     .amp = run->amp, .loader = run->loader);
    reel_checkpoint_add(checkpoint, "seen", run->seen);
    return checkpoint;
}

static void train_until(const training *run, int64_t steps) {
    while (reel_ok() && reel_loader_steps(run->loader) < steps) {
        reel_scope scope = reel_scope_open();
        reel_batch batch = reel_loader_next(run->loader);
        reel_tensor loss = reel_cross_entropy(reel_forward(run->model, batch.x), batch.y);
        reel_amp_backward(run->amp, loss, .count = batch.size);
        reel_amp_step(run->amp, run->optim);
        reel_tensor own = reel_sum(reel_one_hot(batch.y, SAMPLES), REEL_AXES(0), false);
        reel_assign(run->seen, reel_add(run->seen, reel_all_reduce(own, REEL_COMBINE_SUM)));
        reel_scope_close(scope);
    }
    assert_ok();
}

static void save(const training *run, const char *path) {
    assert_int_equal(reel_checkpoint_save(checkpoint_of(run, path)), REEL_OK);
}

static void resume(const training *run, const char *path) {
    assert_true(reel_checkpoint_resume(checkpoint_of(run, path)) || report_error());
}

TEST(the_same_number_of_ranks_resumes_to_the_same_bits) {
    for (variant kind = WHOLE; kind < VARIANTS; kind++) {
        training unbroken = new_training(kind, 0.3, 1);
        assert_false(reel_checkpoint_resume(checkpoint_of(&unbroken, "no such file.h5")));
        train_until(&unbroken, STOP + kind);
        save(&unbroken, "stopped.h5");
        train_until(&unbroken, STEPS);
        reel_tensor next_draw = reel_rand(REEL_SHAPE(4), REEL_F32);

        training resumed = new_training(kind, 0.3, 2);
        resume(&resumed, "stopped.h5");
        train_until(&resumed, STEPS);
        assert_same_bits(state_of(resumed.model), state_of(unbroken.model));
        assert_same_bits(reel_rand(REEL_SHAPE(4), REEL_F32), next_draw);
        assert_true(reel_amp_scale(resumed.amp) == reel_amp_scale(unbroken.amp));
    }
}

static training in_fp8(uint64_t seed) {
    training run = new_training(WHOLE, 0.3, seed);
    run.amp = reel_amp_new(.dtype = REEL_F8_E4M3, .model = run.model);
    reel_autocast(run.amp);
    return run;
}

TEST(the_ranks_share_their_fp8_scales_and_so_resume_to_the_same_bits) {
    training unbroken = in_fp8(1);
    train_until(&unbroken, STOP);
    reel_tensor scales = reel_amp_fp8_scales(unbroken.amp, "5.weight");
    assert_true(reel_item(reel_min(scales, REEL_ALL_AXES, false)) > 0);
    assert_same_on_all_ranks(scales);
    save(&unbroken, "fp8.h5");
    train_until(&unbroken, STOP + 2);

    training resumed = in_fp8(2);
    resume(&resumed, "fp8.h5");
    train_until(&resumed, STOP + 2);
    assert_same_bits(state_of(resumed.model), state_of(unbroken.model));
}

static const char *saved_on(int ranks, variant kind, char path[NAME]) {
    snprintf(path, NAME, "saved-on-%d-as-%d.h5", ranks, (int)kind);
    return path;
}

/* One rank resumes what two saved, and any other number what one fewer saved. */
static int earlier_ranks(void) { return recording() ? 1 : RANKS == 1 ? 2 : RANKS - 1; }

static void expect_to_carry_on(variant saved_as, variant kind) {
    training run = new_training(kind, 0, 2);
    resume(&run, saved_on(earlier_ranks(), saved_as, (char[NAME]){0}));
    assert_int_equal(reel_optim_steps(run.optim), STOP);
    assert_true(reel_item(total(run.seen)) == STOP * BATCH);
    train_until(&run, EPOCH);
    assert_all(run.seen, 0, 1);
    assert_as_alone(state_of(run.model), 1e-5);
}

TEST(another_number_of_ranks_sees_each_remaining_sample_once) {
    for (variant kind = WHOLE; kind < VARIANTS; kind++) {
        training run = new_training(kind, 0, 1);
        train_until(&run, STOP);
        save(&run, saved_on(RANKS, kind, (char[NAME]){0}));
        expect_to_carry_on(kind, kind);
    }
    expect_to_carry_on(WHOLE, SHARDED);
    expect_to_carry_on(SHARDED, WHOLE);
}

TEST(ranks_that_the_file_lacks_get_random_streams_of_their_own) {
    training run = new_training(WHOLE, 0, 2);
    resume(&run, saved_on(earlier_ranks(), WHOLE, (char[NAME]){0}));
    reel_tensor own = reel_rand(REEL_SHAPE(8), REEL_F64), all = reel_all_gather(own);
    assert_true(reel_item(total(reel_eq(all, own))) == 8);
}

/* Each of two ranks has more of the state than travels at once. */
TEST(a_large_share_is_gathered_in_pieces) {
    if (RANKS != 2 || test_device().kind != REEL_DEVICE_CPU) skip();
    enum { LENGTH = (1 << 23) + 1000 };
    reel_params params = zero_vectors(1, LENGTH);
    reel_tensor w = reel_params_at(params, 0), gradient = reel_arange(LENGTH, REEL_F32);
    reel_optim sharded = reel_sgd(params, .momentum = 0.5);
    make_parallel(NULL, sharded, .shard_optimizer = true);
    reel_backward(w, .gradient = gradient);
    reel_optim_step(sharded);
    reel_checkpoint_save(reel_checkpoint_new("large.h5", .optim = sharded));
    reel_optim whole = reel_sgd(params, .momentum = 0.5);
    reel_checkpoint_load(reel_checkpoint_new("large.h5", .optim = whole));
    assert_same_bits(reel_optim_state(whole, w, "momentum_buffer"), gradient);
}

static void list_number(void *number, reel_visitor *visitor) {
    reel_visit_i64(visitor, "number", number);
}

static reel_checkpoint notes(int ranks, reel_tensor shared, reel_tensor own, int64_t *number) {
    char path[NAME];
    snprintf(path, sizeof path, "notes-of-%d.h5", ranks);
    reel_checkpoint checkpoint = reel_checkpoint_new(path);
    reel_checkpoint_add(checkpoint, "shared", shared);
    reel_checkpoint_add_per_rank(checkpoint, "own", own);
    reel_checkpoint_add_per_rank(checkpoint, "counter", reel_stateful_new(list_number, number));
    return checkpoint;
}

TEST(each_rank_gets_its_own_objects_back_or_else_rank_0s) {
    int64_t number = 100 + RANK;
    reel_checkpoint_save(notes(RANKS, VECTOR(RANK + 1), VECTOR(RANK, 7), &number));
    const int savers[] = {RANKS, earlier_ranks()};
    for (int i = 0; i < 2; i++) {
        reel_tensor shared = VECTOR(-1), own = VECTOR(-1, -1);
        number = -1;
        reel_checkpoint_load(notes(savers[i], shared, own, &number));
        int source = RANK < savers[i] ? RANK : 0;
        assert_values(shared, 0, 1);
        assert_values(own, 0, source, 7);
        assert_int_equal(number, 100 + source);
    }
}

TEST(a_failed_save_is_reported_on_every_rank_and_training_goes_on) {
    for (variant kind = WHOLE; kind < VARIANTS; kind++) {
        training run = new_training(kind, 0, 1);
        train_until(&run, 1);
        assert_int_equal(reel_checkpoint_save(checkpoint_of(&run, "no such folder/run.h5")),
                         RANK == 0 ? REEL_ERROR_IO : REEL_ERROR_RANKS);
        assert_ok();
        train_until(&run, STOP);
        assert_as_alone(state_of(run.model), 1e-5);
    }
}

TEST(nothing_is_saved_while_an_error_stands_on_any_rank) {
    training run = new_training(SHARDED, 0, 1);
    reel_checkpoint checkpoint = checkpoint_of(&run, "never.h5");
    if (IS_LAST) reel_fail(REEL_ERROR_NUMERIC, "the loss is NaN");
    assert_int_not_equal(reel_checkpoint_save(checkpoint), REEL_OK);
    assert_true(!IS_LAST || !reel_ok());
    reel_clear_error();
    assert_int_equal(reel_barrier(), REEL_OK);
    assert_int_not_equal(access("never.h5", F_OK), 0);
}

static void cut_short(const char *path) {
    struct stat info = {0};
    assert_int_equal(stat(path, &info), 0);
    assert_int_equal(truncate(path, info.st_size - 100), 0);
}

TEST(a_file_that_any_rank_cannot_load_is_loaded_by_none) {
    training run = new_training(SHARDED, 0, 1);
    save(&run, "good.h5");
    save(&run, "damaged.h5");
    if (RANK == 0) cut_short("damaged.h5");
    train_until(&run, 1);
    reel_checkpoint_load(checkpoint_of(&run, "damaged.h5"));
    assert_error(REEL_ERROR_FORMAT, "damaged.h5");
    reel_checkpoint_load(checkpoint_of(&run, IS_LAST ? "damaged.h5" : "good.h5"));
    assert_last_rank_failed(REEL_ERROR_FORMAT, "damaged.h5");
    assert_false(reel_checkpoint_resume(checkpoint_of(&run, IS_LAST ? "unseen.h5" : "good.h5")));
    assert_true(RANKS == 1 || !reel_ok());
    reel_clear_error();
    assert_int_equal(reel_optim_steps(run.optim), 1);
    train_until(&run, STOP);
    assert_as_alone(state_of(run.model), 1e-5);
}

static reel_checkpoint in_background(const training *run, const char *path) {
    return reel_checkpoint_new(path, .model = run->model, .optim = run->optim, .amp = run->amp,
                               .loader = run->loader, .keep = 2, .background = true);
}

TEST(all_ranks_pass_over_a_damaged_file_to_one_saved_in_the_background) {
    training unbroken = new_training(SHARDED, 0.3, 1);
    reel_checkpoint checkpoint = in_background(&unbroken, "series.h5");
    for (int step = 1; step <= STEPS; step++) {
        train_until(&unbroken, step);
        if (step <= STOP + 1) assert_int_equal(reel_checkpoint_save(checkpoint), REEL_OK);
    }
    assert_int_equal(reel_checkpoint_wait(checkpoint), REEL_OK);
    if (RANK == 0) cut_short("series.h5");

    training resumed = new_training(SHARDED, 0.3, 2);
    assert_true(reel_checkpoint_resume(in_background(&resumed, "series.h5")) || report_error());
    assert_int_equal(reel_optim_steps(resumed.optim), STOP);
    train_until(&resumed, STEPS);
    assert_same_bits(state_of(resumed.model), state_of(unbroken.model));
}

TEST(a_failure_in_the_background_reaches_every_rank_at_the_next_call) {
    training run = new_training(SHARDED, 0, 1);
    reel_checkpoint checkpoint = in_background(&run, "no such folder/run.h5");
    reel_status failure = RANK == 0 ? REEL_ERROR_IO : REEL_ERROR_RANKS;
    assert_int_equal(reel_checkpoint_save(checkpoint), REEL_OK);
    train_until(&run, 1);
    assert_int_equal(reel_checkpoint_save(checkpoint), failure);
    assert_int_equal(reel_checkpoint_wait(checkpoint), failure);
    assert_int_equal(reel_checkpoint_wait(checkpoint), REEL_OK);
    train_until(&run, STOP);
}

TEST(a_rank_whose_checkpoint_was_never_made_stays_in_step_through_a_wait) {
    training run = new_training(WHOLE, 0, 1);
    assert_int_not_equal(reel_checkpoint_wait(in_background(&run, IS_LAST ? "" : "never.h5")),
                         REEL_OK);
    reel_clear_error();
    train_until(&run, 1);
    assert_ok();
}

TEST(ranks_that_find_different_files_load_neither) {
    need_other_ranks();
    training run = new_training(WHOLE, 0, 1);
    save(&run, "first.h5");
    train_until(&run, 1);
    save(&run, "second.h5");
    assert_false(reel_checkpoint_resume(checkpoint_of(&run, IS_LAST ? "second.h5" : "first.h5")));
    assert_error(REEL_ERROR_RANKS, "the file with checksum");
    assert_int_equal(reel_optim_steps(run.optim), 1);
}

int run_resume(void) {
    const struct CMUnitTest tests[] = {
        RANK_CASE(the_same_number_of_ranks_resumes_to_the_same_bits),
        RANK_CASE(the_ranks_share_their_fp8_scales_and_so_resume_to_the_same_bits),
        RANK_CASE(another_number_of_ranks_sees_each_remaining_sample_once),
        RANK_CASE(ranks_that_the_file_lacks_get_random_streams_of_their_own),
        RANK_CASE(a_large_share_is_gathered_in_pieces),
        RANK_CASE(each_rank_gets_its_own_objects_back_or_else_rank_0s),
        RANK_CASE(a_failed_save_is_reported_on_every_rank_and_training_goes_on),
        RANK_CASE(nothing_is_saved_while_an_error_stands_on_any_rank),
        RANK_CASE(a_file_that_any_rank_cannot_load_is_loaded_by_none),
        RANK_CASE(all_ranks_pass_over_a_damaged_file_to_one_saved_in_the_background),
        RANK_CASE(a_failure_in_the_background_reaches_every_rank_at_the_next_call),
        RANK_CASE(a_rank_whose_checkpoint_was_never_made_stays_in_step_through_a_wait),
        RANK_CASE(ranks_that_find_different_files_load_neither),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
