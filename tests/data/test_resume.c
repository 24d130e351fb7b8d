/* Batches are the same whether a run is broken or not, and with workers or without. */
#include "autograd/state.h"
#include "io/dlpack.h"
#include "tests/io/scratch.h"

#include <pthread.h>
#include <sched.h>
#include <signal.h>
#include <stdlib.h>
#include <unistd.h>

enum { SAMPLES = 11, BATCH = 4, STEPS = 7 };

static reel_dataset numbers(int64_t count) {
    return reel_dataset_of(reel_arange(count, REEL_I64), NULL);
}

static void make_index(void *context, int64_t index, reel_sample sample) {
    (void)context;
    reel_sample_set(sample, "x", reel_integer(index));
}

static void add_noise(void *length_varies, int64_t index, reel_sample sample) {
    int64_t length = length_varies ? 1 + index % 3 : 2;
    reel_tensor noise = reel_randn(REEL_SHAPE(length), REEL_F32);
    reel_sample_set(sample, "y", reel_add(noise, reel_sample_get(sample, "x")));
}

/* A pipeline is a set of these. */
enum {
    MADE = 1,
    ENDLESS = 2,
    SPLIT = 4,
    JOINED = 8,
    MAPPED = 16,
    PADDED = 32,
    SHUFFLED = 64,
    WEIGHTED = 128,
    DROPS_LAST = 256,
    PREFETCHES = 512,
};

static reel_dataset dataset_with(int features) {
    reel_dataset set = numbers(SAMPLES);
    if (features & (MADE | ENDLESS))
        set = reel_dataset_from(features & ENDLESS ? REEL_ENDLESS : SAMPLES, make_index, NULL);
    if (features & SPLIT) set = reel_dataset_split(set, 0.2, 1).train;
    if (features & JOINED) set = reel_dataset_concat((reel_dataset[]){set, numbers(2)}, 2);
    if (features & (MAPPED | PADDED))
        set = reel_dataset_map(set, add_noise, features & PADDED ? "yes" : NULL);
    return set;
}

static reel_loader loader_with(int features, uint64_t seed) {
    reel_dataset set = dataset_with(features);
    reel_loader_options options;
    reel_loader_defaults(&options, sizeof options);
    options.batch_size = BATCH;
    options.seed = seed;
    options.shuffle = features & SHUFFLED;
    options.drop_last = features & DROPS_LAST;
    if (features & WEIGHTED) options.weights = reel_arange(reel_dataset_size(set), REEL_F32);
    if (features & PADDED) options.pad[0] = (reel_padding){"y", -100, "lengths", "mask"};
    if (features & PREFETCHES) options.prefetch = 3, options.workers = 2;
    return reel_loader_new_with(set, &options);
}

/* What saving and loading do, without a file. */
static void copy_state(reel_loader from, reel_loader to) {
    rl_state saved, loaded;
    assert_true(rl_state_collect(from, &saved));
    assert_true(rl_state_collect(to, &loaded));
    for (int i = 0; i < saved.count; i++)
        if (saved.items[i].kind == RL_ENTRY_I64)
            *(int64_t *)loaded.items[i].number = *(int64_t *)saved.items[i].number;
    rl_state_free(&saved);
    rl_state_free(&loaded);
}

static void assert_same_batch(reel_batch a, reel_batch b) {
    assert_ok();
    assert_int_equal(reel_params_count(a.fields), reel_params_count(b.fields));
    for (int i = 0; i < reel_params_count(a.fields); i++)
        assert_same_bits(reel_params_at(a.fields, i), reel_params_at(b.fields, i));
}

/* The resumed loader has another seed, and has taken a batch, so any workers are ahead. */
static void check_resume_at_every_step(int features) {
    reel_scope scope = reel_scope_open();
    reel_loader unbroken = loader_with(features & ~PREFETCHES, 5),
                broken = loader_with(features, 5);
    reel_batch expected[STEPS];
    for (int step = 0; step < STEPS; step++) expected[step] = reel_loader_next(unbroken);
    for (int stop = 0; stop < STEPS; stop++) {
        reel_loader resumed = loader_with(features, 6);
        reel_loader_next(resumed);
        copy_state(broken, resumed);
        for (int step = stop; step < STEPS; step++)
            assert_same_batch(reel_loader_next(resumed), expected[step]);
        assert_int_equal(reel_loader_epoch(resumed), reel_loader_epoch(unbroken));
        assert_same_batch(reel_loader_next(broken), expected[stop]);
    }
    assert_int_equal(reel_loader_epoch(unbroken) == 0, (features & ENDLESS) != 0);
    reel_scope_close(scope);
}

TEST(every_feature_resumes_exactly_alone_and_with_the_others) {
    for (int feature = 1; feature <= PREFETCHES; feature *= 2) check_resume_at_every_step(feature);
    const int most = SPLIT | JOINED | PADDED | PREFETCHES;
    check_resume_at_every_step(most | SHUFFLED);
    check_resume_at_every_step(most | MADE | WEIGHTED | DROPS_LAST);
    check_resume_at_every_step(ENDLESS | PADDED | PREFETCHES);
}

TEST(random_samples_do_not_depend_on_the_batch_size) {
    reel_dataset set = dataset_with(MAPPED | JOINED);
    reel_tensor all = reel_loader_next(reel_loader_new(set, .batch_size = 99, .shuffle = true)).y;
    reel_loader threes = reel_loader_new(set, .batch_size = 3, .shuffle = true);
    for (int64_t first = 0; first < SAMPLES; first += 3)
        assert_same_bits(reel_loader_next(threes).y, reel_slice(all, 0, first, first + 3, 1));
}

static reel_status load_into(reel_loader loader) {
    return reel_checkpoint_load(reel_checkpoint_new("run.h5", .loader = loader));
}

static void save_after(reel_loader loader, int steps) {
    for (int step = 0; step < steps; step++) reel_loader_next(loader);
    assert_int_equal(reel_checkpoint_save(reel_checkpoint_new("run.h5", .loader = loader)),
                     REEL_OK);
}

TEST(other_data_is_refused_unless_it_is_allowed) {
    save_after(reel_loader_new(numbers(6), .batch_size = 2), 5);
    load_into(reel_loader_new(numbers(3), .batch_size = 2));
    assert_error(REEL_ERROR_FORMAT, "dataset_size", "6", "3");
    for (int64_t size = 3; size <= 9; size += 3) {
        reel_loader loader =
            reel_loader_new(numbers(size), .batch_size = 2, .allow_other_data = true);
        load_into(loader);
        assert_int_equal(reel_loader_epoch(loader), 1);
        assert_values(reel_loader_next(loader).x, 0, size == 6 ? 4 : 0, size == 6 ? 5 : 1);
        assert_int_equal(reel_loader_steps(loader), 6);
        if (size == 9) save_after(loader, 1);
    }
    reel_loader strict = reel_loader_new(numbers(9), .batch_size = 2);
    load_into(strict);
    assert_values(reel_loader_next(strict).x, 0, 4, 5);
}

TEST(other_weights_are_refused_unless_they_are_allowed) {
    save_after(reel_loader_new(numbers(3), .weights = VECTOR(1, 0, 0)), 1);
    assert_int_equal(load_into(reel_loader_new(numbers(3), .weights = VECTOR(1, 0, 0))), REEL_OK);
    load_into(reel_loader_new(numbers(3), .weights = VECTOR(0, 1, 0)));
    assert_error(REEL_ERROR_FORMAT, "weights_checksum");
    load_into(reel_loader_new(numbers(3)));
    assert_error(REEL_ERROR_FORMAT, "weights_checksum");
    reel_loader loader = reel_loader_new(numbers(3), .batch_size = 3, .weights = VECTOR(0, 1, 0),
                                         .allow_other_data = true);
    load_into(loader);
    assert_values(reel_loader_next(loader).x, 0, 1, 1);
}

typedef struct witness {
    pthread_t caller;
    atomic_int made, on_caller, with_team, open_to_signals;
    _Atomic int64_t failing; /* this sample and all later ones */
} witness;

static void make_and_note(void *context, int64_t index, reel_sample sample) {
    witness *seen = context;
    sigset_t blocked;
    pthread_sigmask(SIG_SETMASK, NULL, &blocked);
    seen->open_to_signals += !sigismember(&blocked, SIGINT);
    seen->on_caller += pthread_equal(pthread_self(), seen->caller) != 0;
    seen->with_team += reel_threads() > 1;
    if (index >= seen->failing) reel_fail(REEL_ERROR_IO, "the disk is away");
    make_index(NULL, index, sample);
    seen->made++;
}

static void wait_until_made(const witness *seen, int count) {
    while (seen->made < count) sched_yield();
}

TEST(workers_run_ahead_serially_and_end_with_the_loader) {
    witness seen = {pthread_self(), .failing = INT64_MAX};
    reel_dataset set = reel_dataset_from(100, make_and_note, &seen);
    reel_scope scope = reel_scope_open();
    reel_loader loader = reel_loader_new(set, .batch_size = 2, .prefetch = 3, .workers = 3);
    assert_values(reel_loader_next(loader).x, 0, 0, 1);
    wait_until_made(&seen, 8);
    assert_int_equal(reel_loader_steps(loader), 1);
    reel_scope_close(scope);
    assert_int_equal(seen.made, 8);
    assert_int_equal(seen.on_caller + seen.with_team + seen.open_to_signals, 0);

    int threads = reel_threads();
    reel_loader_next(reel_loader_new(set));
    assert_int_equal(seen.on_caller, 1);
    assert_int_equal(seen.open_to_signals, 1);
    assert_int_equal(seen.with_team, 0);
    assert_int_equal(reel_threads(), threads);
}

static void count_messages(void *count, reel_log_level level, const char *message) {
    (void)level, (void)message;
    ++*(atomic_int *)count;
}

TEST(an_error_surfaces_once_at_its_batch_which_is_tried_again) {
    static atomic_int messages;
    reel_set_logger(count_messages, &messages);
    for (int prefetch = 0; prefetch <= 3; prefetch += 3) {
        witness seen = {pthread_self(), .failing = 5};
        reel_scope scope = reel_scope_open();
        reel_loader loader = reel_loader_new(reel_dataset_from(100, make_and_note, &seen),
                                             .batch_size = 2, .prefetch = prefetch);
        messages = 0;
        assert_values(reel_loader_next(loader).x, 0, 0, 1);
        assert_values(reel_loader_next(loader).x, 0, 2, 3);
        assert_int_equal(reel_loader_next(loader).size, 0);
        assert_error(REEL_ERROR_IO, "sample 5: the disk is away");
        assert_int_equal(reel_loader_steps(loader), 2);
        seen.failing = INT64_MAX;
        assert_values(reel_loader_next(loader).x, 0, 4, 5);
        assert_values(reel_loader_next(loader).x, 0, 6, 7);
        reel_scope_close(scope);
        assert_int_equal(messages, 1);
    }
}

static void count_sample(void *seen, int64_t index, reel_sample sample) {
    (void)index, (void)sample;
    ((witness *)seen)->made++;
}

TEST(prefetching_never_gives_values_from_before_a_write) {
    static witness seen;
    reel_tensor x = VECTOR(1, 2);
    reel_loader loader = reel_loader_new(
        reel_dataset_map(reel_dataset_of(x, NULL), count_sample, &seen), .prefetch = 1);
    assert_values(reel_loader_next(loader).x, 0, 1);
    wait_until_made(&seen, 2);
    reel_assign(x, VECTOR(3, 4));
    assert_values(reel_loader_next(loader).x, 0, 4);

    static atomic_int warnings;
    reel_set_logger(count_messages, &warnings);
    float memory[] = {1, 2};
    loader = reel_loader_new(reel_dataset_of(reel_wrap(memory, REEL_SHAPE(2), REEL_F32), NULL),
                             .prefetch = 1);
    assert_int_equal(warnings, 1);
    reel_tensor first = reel_loader_next(loader).x;
    memory[0] = memory[1] = 5;
    assert_values(first, 0, 1);
    assert_values(reel_loader_next(loader).x, 0, 5);
}

TEST(prefetching_ends_once_the_data_are_exported) {
    static witness seen;
    static atomic_int warnings;
    reel_set_logger(count_messages, &warnings);
    reel_tensor x = reel_cast(VECTOR(1, 2, 3), REEL_F32);
    reel_loader loader = reel_loader_new(
        reel_dataset_map(reel_dataset_of(x, NULL), count_sample, &seen), .prefetch = 1);
    rl_dl_versioned *lent = reel_to_dlpack(x);
    assert_values(reel_loader_next(loader).x, 0, 1);
    assert_int_equal(warnings, 1);
    ((float *)lent->tensor.data)[1] = 7;
    assert_values(reel_loader_next(loader).x, 0, 7);
    assert_int_equal(seen.made, 2);
    assert_int_equal(warnings, 1);
    lent->deleter(lent);
}

static reel_loader abandoned;
static atomic_int at_work;

/* It stands for a library's teardown, and for a program that still wants batches. */
static void tear_down(void) {
    if (at_work > 0) _exit(2);
    for (int step = 1; step < 8; step++)
        if (reel_item(reel_loader_next(abandoned).x) != step) _exit(3);
    _exit(0);
}

static void make_slowly(void *context, int64_t index, reel_sample sample) {
    at_work++;
    if (index == 0) atexit(tear_down);
    usleep(10000);
    make_index(context, index, sample);
    at_work--;
}

static int exit_while_workers_run(void) {
    abandoned =
        reel_loader_new(reel_dataset_from(100, make_slowly, NULL), .prefetch = 50, .workers = 2);
    reel_loader_next(abandoned);
    return 1;
}

TEST(exit_waits_for_the_workers_before_any_handler_runs) { assert_int_equal(RUN_SELF("exit"), 0); }

TEST(workers_need_batches_to_make) {
    reel_loader_new(numbers(3), .workers = 2);
    assert_error(REEL_ERROR_ARGUMENT, "workers must be from 1 to prefetch (0), not 2");
    reel_loader_new(numbers(3), .prefetch = -1);
    assert_error(REEL_ERROR_ARGUMENT, "prefetch must be from 0 to 256, not -1");
}

int main(int argc, char **argv) {
    (void)argv;
    if (argc > 1) return exit_while_workers_run();
    const struct CMUnitTest tests[] = {
        CASE(every_feature_resumes_exactly_alone_and_with_the_others),
        CASE(random_samples_do_not_depend_on_the_batch_size),
        FILE_CASE(other_data_is_refused_unless_it_is_allowed),
        FILE_CASE(other_weights_are_refused_unless_they_are_allowed),
        CASE(workers_run_ahead_serially_and_end_with_the_loader),
        CASE(an_error_surfaces_once_at_its_batch_which_is_tried_again),
        CASE(prefetching_never_gives_values_from_before_a_write),
        CASE(prefetching_ends_once_the_data_are_exported),
        CASE(exit_waits_for_the_workers_before_any_handler_runs),
        CASE(workers_need_batches_to_make),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
