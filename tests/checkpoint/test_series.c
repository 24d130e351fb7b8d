/* The last few files and the best, passing over damaged ones, and saving in the background. */
#include "io/replace.h"
#include "tests/checkpoint/counter.h"

#include <math.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

static void damage(const char *path) {
    bytes file = read_file(path);
    file.data[file.size / 2] ^= 1;
    write_file(path, file);
}

static int64_t resumed_step(void) {
    logged[0] = '\0';
    reel_set_logger(keep_message, NULL);
    counter run = COUNTER(.keep = 1);
    return reel_checkpoint_resume(run.checkpoint) ? step_of(run) : -1;
}

TEST(the_last_few_are_kept) {
    save_steps(COUNTER(.keep = 3), 11);
    assert_int_equal(step_in("run.h5"), 11);
    assert_int_equal(step_in("run.old-10.h5"), 10);
    assert_int_equal(step_in("run.old-9.h5"), 9);
    assert_int_equal(count_files("."), 3);
    assert_int_equal(resumed_step(), 11);
    assert_string_equal(logged, "");
    save_steps(COUNTER(.keep = 1), 1); /* a program that keeps one file leaves the others alone */
    assert_int_equal(count_files("."), 3);
}

TEST(the_files_stand_beside_a_links_target) {
    assert_int_equal(mkdir("disk.2", 0700), 0);
    assert_int_equal(symlink("disk.2/state", "run.h5"), 0);
    counter run = COUNTER(.keep = 2);
    save_step(run, 1, 0.5);
    save_steps(run, 2);
    assert_int_equal(step_in("disk.2/state.old-2"), 2);
    assert_int_equal(step_in("disk.2/state.best"), 1);
    damage("disk.2/state");
    assert_int_equal(resumed_step(), 2);
}

TEST(resume_passes_over_damage_and_says_so) {
    counter run = COUNTER(.keep = 3);
    save_step(run, 1, 0.5);
    save_steps(run, 3);
    damage("run.h5");
    assert_int_equal(truncate("run.old-3.h5", 1000), 0);
    assert_int_equal(resumed_step(), 2);
    assert_non_null(strstr(logged, "run.h5 is damaged: its checksum"));
    assert_non_null(strstr(logged, "run.old-3.h5 is truncated"));
    assert_non_null(strstr(logged, "resuming from run.old-2.h5"));
    write_file("run.old-2.h5", text_bytes(""));
    assert_int_equal(resumed_step(), 1);
    damage("run.best.h5");
    assert_int_equal(resumed_step(), -1);
    assert_error(REEL_ERROR_FORMAT, "cannot resume from run.h5",
                 "no other file of the run is sound");
    unlink("run.h5");
    assert_int_equal(resumed_step(), -1);
    assert_error(REEL_ERROR_FORMAT, "cannot resume");
}

TEST(resume_passes_over_nothing_else) {
    save_steps(COUNTER(.keep = 2), 2);
    reel_checkpoint_save(reel_checkpoint_new("run.h5", .model = reel_nn_linear(1, 1)));
    assert_int_equal(resumed_step(), -1);
    assert_error(REEL_ERROR_FORMAT, "missing: steps/*");
    write_file("run.h5", text_bytes("Reel checkpoint\nformat 2\n"));
    assert_int_equal(resumed_step(), -1);
    assert_error(REEL_ERROR_FORMAT, "newer Reel");
    assert_true(unlink("run.h5") == 0 &&
                symlink("run.h5", "run.h5") == 0); /* even root is refused */
    assert_int_equal(resumed_step(), -1);
    assert_error(REEL_ERROR_IO, "cannot open run.h5");
}

TEST(a_damaged_file_pushes_out_no_sound_one) {
    counter run = COUNTER(.keep = 3);
    save_steps(run, 3);
    assert_int_equal(truncate("run.h5", 1000), 0); /* unnoticed by the run that wrote it */
    save_steps(run, 1);
    assert_true(step_in("run.old-1.h5") == 1 && step_in("run.old-2.h5") == 2);

    damage("run.h5");
    counter next = COUNTER(.keep = 3);
    assert_true(reel_checkpoint_resume(next.checkpoint));
    save_steps(next, 1);
    assert_true(step_in("run.old-1.h5") == 1 && step_in("run.old-2.h5") == 2);
    save_steps(next, 2);
    assert_int_equal(count_files("."), 3);
}

TEST(only_our_own_files_are_removed) {
    counter run = COUNTER(.keep = 2);
    save_steps(run, 1);
    const char *const copies[] = {"run.old-01.h5",   "run.old-1.h5.bak", "run.1.h5",
                                  "run.old-.h5",     "run.h5.tmp-1-",    "run.h5.tmp-1-2x",
                                  "other.h5.tmp-1-2"};
    for (size_t i = 0; i < sizeof copies / sizeof *copies; i++)
        write_file(copies[i], read_file("run.h5"));
    write_file("run.old-1.h5", text_bytes("notes that are no checkpoint at all"));
    write_file("run.old-2.h5", text_bytes("Reel checkpoint\nformat 2\n"));
    assert_true(symlink("run.1.h5", "run.old-3.h5") == 0 && mkdir("run.old-4.h5", 0700) == 0);
    assert_int_equal(symlink("run.1.h5", "run.h5.tmp-3-4"), 0);
    int before = count_files(".");
    save_steps(run, 3);
    assert_int_equal(count_files("."), before + 1);
    assert_int_equal(step_in("run.old-7.h5"), 3);
}

TEST(leftovers_are_cleared_but_not_a_running_save) {
    rl_replacement running;
    assert_true(rl_replace_begin(&running, "run.h5"));
    write_file("run.h5.tmp-1-0", text_bytes("half a file"));
    write_file("run.best.h5.tmp-1-1", text_bytes(""));
    save_steps(COUNTER(.keep = 1), 1);
    assert_int_equal(count_files("."), 2);
    assert_true(rl_replace_end(&running));
}

TEST(the_best_is_kept_in_either_direction) {
    const double metrics[] = {NAN, 3, 1, 5, NAN, 1, 5, 2};
    for (int maximize = 0; maximize < 2; maximize++) {
        counter run = COUNTER(.maximize = maximize, .background = maximize);
        for (int step = 0; step < 8; step++) save_step(run, step, metrics[step]);
        assert_int_equal(step_in("run.best.h5"), maximize ? 3 : 2);
        assert_int_equal(step_in("run.h5"), 7);
    }
}

TEST(the_best_survives_a_resume_from_an_older_file) {
    counter run = COUNTER(.keep = 2);
    save_step(run, 1, 0.9);
    save_step(run, 2, 0.2);
    assert_int_equal(truncate("run.h5", 1000), 0);
    counter next = COUNTER(.keep = 2);
    assert_true(reel_checkpoint_resume(next.checkpoint));
    save_step(next, 3, 0.5);
    assert_int_equal(step_in("run.best.h5"), 2);
    save_step(next, 4, 0.1);
    assert_int_equal(step_in("run.best.h5"), 4);

    damage("run.best.h5");
    assert_true(reel_checkpoint_resume(next.checkpoint));
    save_step(next, 5, 0.7);
    assert_int_equal(step_in("run.best.h5"), 5);
}

TEST(the_newest_is_saved_even_if_the_best_cannot_be) {
    assert_int_equal(mkdir("run.best.h5", 0700), 0);
    counter run = COUNTER(.keep = 1);
    set_step(run, 1);
    assert_int_equal(reel_checkpoint_save_scored(run.checkpoint, 1), REEL_ERROR_IO);
    assert_int_equal(step_in("run.h5"), 1);
}

TEST(a_background_save_writes_the_state_of_its_moment) {
    reel_module model = reel_sequential(reel_nn_conv2d(3, 8, 3), reel_nn_batch_norm(8));
    reel_tensor weight = reel_detach(reel_module_tensor(model, "0.weight"));
    reel_tensor repeats = reel_expand(TENSOR(REEL_BOOL, REEL_SHAPE(2), 1, 0), REEL_SHAPE(3, 2));
    reel_scope scope = reel_scope_open();
    for (int background = 0; background < 2; background++) {
        reel_checkpoint checkpoint = reel_checkpoint_new(background ? "behind.h5" : "direct.h5",
                                                         .model = model, .background = background);
        reel_checkpoint_add(checkpoint, "repeats", repeats);
        reel_checkpoint_add(checkpoint, "empty", reel_zeros(REEL_SHAPE(0, 2), REEL_F16));
        assert_int_equal(reel_checkpoint_save(checkpoint), REEL_OK);
    }
    reel_assign(weight, reel_scalar(0));
    reel_scope_close(scope); /* waits */
    assert_true(file_holds("behind.h5", read_file("direct.h5")));
}

TEST(background_saves_reuse_their_copy_and_loading_waits) {
    counter run = COUNTER(.background = true);
    save_steps(run, 2);
    size_t allocations = reel_memory(REEL_CPU, REEL_MEMORY_SYSTEM_ALLOCATIONS);
    for (int step = 3; step <= 5; step++) {
        set_step(run, step);
        assert_int_equal(reel_checkpoint_save(run.checkpoint), REEL_OK);
    }
    assert_int_equal(reel_checkpoint_wait(run.checkpoint), REEL_OK);
    assert_int_equal(reel_memory(REEL_CPU, REEL_MEMORY_SYSTEM_ALLOCATIONS), allocations);
    set_step(run, 6);
    reel_checkpoint_save(run.checkpoint);
    set_step(run, 7);
    assert_true(reel_checkpoint_resume(run.checkpoint));
    assert_int_equal(step_of(run), 6);
}

TEST(resuming_sets_the_copy_aside_even_with_no_file) {
    reel_tensor x = reel_materialize(reel_randn(REEL_SHAPE(1 << 16), REEL_F32));
    reel_checkpoint checkpoint = reel_checkpoint_new("run.h5", .model = x, .background = true);
    size_t before = reel_memory(REEL_CPU, REEL_MEMORY_LIVE);
    assert_false(reel_checkpoint_resume(checkpoint));
    assert_in_range(reel_memory(REEL_CPU, REEL_MEMORY_LIVE) - before, 4 << 16, 5 << 16);
    assert_int_equal(count_files("."), 0);
}

TEST(a_background_failure_surfaces_once_at_the_next_call) {
    counter run = counter_in(reel_checkpoint_new("later/run.h5", .background = true));
    assert_int_equal(reel_checkpoint_save(run.checkpoint), REEL_OK);
    assert_false(reel_checkpoint_resume(run.checkpoint));
    assert_error(REEL_ERROR_IO, "cannot create a file beside later/run.h5");

    assert_int_equal(reel_checkpoint_save(run.checkpoint), REEL_OK);
    reel_fail(REEL_ERROR_NUMERIC, "the loss is NaN");
    assert_int_equal(reel_checkpoint_wait(run.checkpoint), REEL_ERROR_NUMERIC);
    assert_error(REEL_ERROR_NUMERIC, "the loss is NaN");
    assert_int_equal(mkdir("later", 0700), 0);
    set_step(run, 1);
    assert_int_equal(reel_checkpoint_save(run.checkpoint), REEL_ERROR_IO);
    assert_int_equal(reel_checkpoint_wait(run.checkpoint), REEL_OK);
    assert_int_equal(step_in("later/run.h5"), 1);
}

TEST(no_memory_for_the_copy_costs_only_that_save) {
    counter run = COUNTER(.background = true);
    set_step(run, 1);
    reel_set_memory_limit(REEL_CPU, reel_memory(REEL_CPU, REEL_MEMORY_LIVE) + 4096);
    assert_int_equal(reel_checkpoint_save(run.checkpoint), REEL_ERROR_MEMORY);
    assert_ok();
    assert_int_equal(count_files("."), 0);
}

TEST(another_file_can_be_read_during_a_background_save) {
    save_step(counter_in(reel_checkpoint_new("data.h5")), 9, NAN);
    reel_params many = reel_params_new();
    for (int i = 0; i < 300; i++) {
        char name[16];
        snprintf(name, sizeof name, "%d", i);
        reel_params_add(many, name, VECTOR(i));
    }
    reel_checkpoint checkpoint = reel_checkpoint_new("run.h5", .model = many, .background = true);
    assert_int_equal(reel_checkpoint_save(checkpoint), REEL_OK);
    for (int i = 0; i < 20; i++) assert_int_equal(step_in("data.h5"), 9);
    reel_assign(reel_params_at(many, 299), reel_scalar(0));
    assert_int_equal(reel_checkpoint_load(checkpoint), REEL_OK);
    assert_values(reel_params_at(many, 299), 0, 299);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FILE_CASE(the_last_few_are_kept),
        FILE_CASE(the_files_stand_beside_a_links_target),
        FILE_CASE(resume_passes_over_damage_and_says_so),
        FILE_CASE(resume_passes_over_nothing_else),
        FILE_CASE(a_damaged_file_pushes_out_no_sound_one),
        FILE_CASE(only_our_own_files_are_removed),
        FILE_CASE(leftovers_are_cleared_but_not_a_running_save),
        FILE_CASE(the_best_is_kept_in_either_direction),
        FILE_CASE(the_best_survives_a_resume_from_an_older_file),
        FILE_CASE(the_newest_is_saved_even_if_the_best_cannot_be),
        FILE_CASE(a_background_save_writes_the_state_of_its_moment),
        FILE_CASE(background_saves_reuse_their_copy_and_loading_waits),
        FILE_CASE(resuming_sets_the_copy_aside_even_with_no_file),
        FILE_CASE(a_background_failure_surfaces_once_at_the_next_call),
        FILE_CASE(no_memory_for_the_copy_costs_only_that_save),
        FILE_CASE(another_file_can_be_read_during_a_background_save),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
