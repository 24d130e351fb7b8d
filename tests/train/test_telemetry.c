/* The values in the logs, resuming, and logs that cannot be written. */
#include "io/tensorboard/records.h"
#include "tests/train/telemetry_logs.h"

#include <fcntl.h>
#include <locale.h>
#include <signal.h>
#include <spawn.h>
#include <sys/resource.h>
#include <sys/stat.h>
#include <sys/syscall.h>
#include <sys/wait.h>
#include <unistd.h>

enum { EVERY = 4, LAST = 18 };
#define LOGS .jsonl = "log", .tensorboard = "runs/board", .progress = false

/* Gradient descent on w^2 / 2 from 3, at a rate that halves every 5 steps. Step k has k samples. */
typedef struct run {
    reel_tensor w;
    reel_optim sgd;
    reel_telemetry telemetry;
    reel_checkpoint checkpoint;
} run;

static double rate_after(int64_t step) { return ldexp(0.125, -(int)(step / 5)); }
static double w_after(int64_t step) {
    return step == 0 ? 3 : w_after(step - 1) * (1 - rate_after(step - 1));
}

static double mean_loss(int64_t after, int64_t last) {
    double sum = 0, samples = 0;
    for (int64_t k = after + 1; k <= last; k++) {
        sum += (double)k * w_after(k - 1) * w_after(k - 1) / 2;
        samples += (double)k;
    }
    return sum / samples;
}

static run new_run(const char *jsonl, const char *tensorboard) {
    reel_params params = reel_params_new();
    run self = {reel_set_requires_grad(TENSOR(REEL_F64, REEL_SHAPE(1), 3), true)};
    reel_params_add(params, "w", self.w);
    self.sgd = reel_sgd(params, .lr = 0.125);
    reel_step_lr(self.sgd, 5, .gamma = 0.5);
    self.telemetry = reel_telemetry_new(.jsonl = jsonl, .tensorboard = tensorboard,
                                        .progress = false, .log_steps = EVERY, .steps = LAST,
                                        .optim = self.sgd, .flops_per_sample = 7);
    self.checkpoint = reel_checkpoint_new("run.h5", .model = params, .optim = self.sgd);
    reel_checkpoint_add_per_rank(self.checkpoint, "telemetry", self.telemetry);
    reel_checkpoint_resume(self.checkpoint);
    return self;
}

static run logged_run(void) { return new_run("log", "runs/board"); }

/* Each third step also logs its own number. */
static void train_until(const run *self, int64_t last) {
    for (int64_t step; reel_ok() && (step = reel_optim_steps(self->sgd) + 1) <= last;) {
        reel_scope scope = reel_scope_open();
        reel_tensor loss = reel_mul(reel_square(self->w), reel_scalar(0.5));
        reel_backward(loss);
        reel_optim_step(self->sgd);
        reel_telemetry_step(self->telemetry, .loss = loss, .samples = step, .data_wait = 0.25);
        if (step % 3 == 0) reel_telemetry_scalar(self->telemetry, "own", (double)step);
        reel_scope_close(scope);
    }
}

static void assert_near(double found, double expected, double tolerance) {
    if (!(fabs(found - expected) <= tolerance * fabs(expected)))
        fail_msg("%.17g is not %.17g", found, expected);
}

typedef curve (*reader)(const char *path, const char *name);

static void expect_whole_curves(reader read, const char *path, double tolerance) {
    static const int64_t ends[] = {0, 4, 8, 12, 16, LAST};
    curve loss = read(path, "loss"), rate = read(path, "lr"), norm = read(path, "grad_norm");
    curve own = read(path, "own"), speed = read(path, "samples_per_second");
    assert_true(loss.count == 5 && rate.count == 5 && norm.count == 5 && speed.count == 5);
    for (int i = 0; i < loss.count; i++) {
        assert_int_equal(loss.step[i], ends[i + 1]);
        assert_near(loss.value[i], mean_loss(ends[i], ends[i + 1]), tolerance);
        assert_near(rate.value[i], rate_after(ends[i + 1]), tolerance);
        assert_near(norm.value[i], w_after(ends[i + 1] - 1), tolerance);
    }
    assert_int_equal(own.count, LAST / 3);
    for (int i = 0; i < own.count; i++)
        assert_true(own.step[i] == 3 * (i + 1) && own.value[i] == 3 * (i + 1));
}

static void expect_whole_jsonl(void) { expect_whole_curves(jsonl_curve, "log", 1e-14); }
static void expect_whole_board(void) { expect_whole_curves(board_curve, "runs/board", 0x1p-24); }

static void finish_and_expect_whole_logs(run self) {
    train_until(&self, LAST);
    reel_telemetry_finish(self.telemetry);
    assert_ok();
    expect_whole_jsonl();
    expect_whole_board();
}

static int warnings;
static char last_warning[512];

static void count_warning(void *context, reel_log_level level, const char *message) {
    (void)context;
    if (level != REEL_LOG_WARNING) return;
    warnings++;
    snprintf(last_warning, sizeof last_warning, "%s", message);
}

static void listen_to_warnings(void) {
    warnings = 0;
    reel_set_logger(count_warning, NULL);
}

/* The catalogue's check value, and the examples of RFC 3720, B.4. */
TEST(crc32c_gives_the_known_answers) {
    bytes zeros = new_bytes(32), rising = new_bytes(32);
    for (int i = 0; i < 32; i++) rising.data[i] = (unsigned char)i;
    const bytes inputs[] = {text_bytes("123456789"), zeros, rising};
    const uint32_t answers[] = {0xE3069283, 0x8A9136AA, 0x46DD794E};
    for (int i = 0; i < 3; i++) {
        assert_int_equal(rl_crc32c(inputs[i].data, inputs[i].size), answers[i]);
        assert_int_equal(textbook_crc32c(inputs[i]), answers[i]);
    }
}

TEST(both_logs_hold_the_figures) {
    run self = logged_run();
    reel_materialize(reel_zeros(REEL_SHAPE(1 << 18), REEL_F32));
    finish_and_expect_whole_logs(self);
    assert_int_equal(reel_telemetry_steps(self.telemetry), LAST);
    assert_near(reel_telemetry_loss(self.telemetry), mean_loss(16, LAST), 1e-14);
    assert_near(jsonl_curve("log", "flops_per_second").value[2],
                7 * jsonl_curve("log", "samples_per_second").value[2], 1e-14);
    assert_true(jsonl_curve("log", "data_wait_seconds").value[4] == 0.25);
    double live = jsonl_curve("log", "memory_bytes").value[4];
    assert_true(live >= 1 << 20 && live < 2 << 20);
    assert_true(jsonl_curve("log", "peak_memory_bytes").value[4] >= live);
    assert_int_equal(jsonl_curve("log", "loss_scale").count, 0);
}

TEST(the_norm_is_taken_only_for_a_line) {
    run self = new_run(NULL, NULL);
    train_until(&self, EVERY - 1);
    assert_null(reel_optim_last_grad_norm(self.sgd));
    train_until(&self, EVERY);
    assert_values(reel_optim_last_grad_norm(self.sgd), 1e-14, w_after(EVERY - 1));
    assert_int_equal(count_files("."), 0);
}

TEST(a_step_that_was_left_out_has_no_norm) {
    run self = logged_run();
    train_until(&self, EVERY);
    for (int i = 1; i < EVERY; i++) reel_telemetry_step(self.telemetry);
    reel_telemetry_step(self.telemetry, .samples = 0);
    assert_int_equal(jsonl_curve("log", "lr").count, 2);
    assert_int_equal(jsonl_curve("log", "grad_norm").count, 1);
}

TEST(the_norm_is_unscaled_and_unclipped_and_skips_are_counted) {
    reel_params params = reel_params_new();
    reel_tensor w = reel_set_requires_grad(VECTOR(0, 0), true);
    reel_params_add(params, "w", w);
    reel_optim sgd = reel_sgd(params, .clip_norm = 1);
    reel_amp amp =
        reel_amp_new(.dtype = REEL_F32, .scaling = REEL_SCALING_DYNAMIC, .init_scale = 8);
    reel_telemetry telemetry = reel_telemetry_new(LOGS, .log_steps = 1, .optim = sgd, .amp = amp);
    for (int step = 1; step <= 3; step++) {
        reel_tensor slopes = VECTOR(3, step == 2 ? INFINITY : 4);
        reel_amp_backward(amp, reel_sum(reel_mul(w, slopes), REEL_ALL_AXES, false));
        reel_amp_step(amp, sgd);
        reel_telemetry_step(telemetry);
    }
    assert_memory_equal(jsonl_curve("log", "grad_norm").value, ((double[]){5, INFINITY, 5}), 24);
    assert_memory_equal(jsonl_curve("log", "loss_scale").value, ((double[]){8, 4, 4}), 24);
    assert_memory_equal(board_curve("runs/board", "skipped_steps").value, ((double[]){0, 1, 1}),
                        24);
    assert_int_equal(jsonl_curve("log", "loss").count, 0);
    assert_true(isnan(reel_telemetry_loss(telemetry)));
}

TEST(batches_weigh_by_their_counts_and_finishing_writes_the_rest) {
    reel_telemetry telemetry = reel_telemetry_new(LOGS, .flops_per_sample = 1);
    reel_telemetry_batch(telemetry, .loss = TENSOR(REEL_BF16, REEL_NO_DIMS, 4), .count = 1);
    reel_telemetry_batch(telemetry, .loss = VECTOR(NAN), .samples = 0);
    reel_telemetry_step(telemetry, .loss = reel_scalar(0.1), .count = 3, .flops = 9);
    reel_telemetry_finish(telemetry);
    reel_telemetry_finish(telemetry);
    curve loss = jsonl_curve("log", "loss");
    assert_true(loss.count == 1 && loss.step[0] == 1);
    assert_near(loss.value[0], 4.3 / 4, 1e-15);
    assert_near(jsonl_curve("log", "flops_per_second").value[0],
                5 * jsonl_curve("log", "samples_per_second").value[0], 1e-14);
}

static void make_slowly(void *context, int64_t index, reel_sample sample) {
    (void)context;
    usleep(10000);
    reel_sample_set(sample, "x", reel_full(REEL_SHAPE(1), (double)index + 7, REEL_F32));
}

/* A sleep never ends early, so these bounds hold on any machine. */
TEST(the_wait_for_a_loader_is_measured) {
    reel_loader loader =
        reel_loader_new(reel_dataset_from(4, make_slowly, NULL), .batch_size = 2, .prefetch = 0);
    reel_telemetry telemetry = reel_telemetry_new(LOGS);
    reel_telemetry_set_last_step(telemetry, 1);
    reel_batch batch = reel_telemetry_next(telemetry, loader);
    assert_values(batch.x, 0, 7, 8);
    reel_telemetry_step(telemetry, .samples = batch.size);
    double waited = jsonl_curve("log", "data_wait_seconds").value[0];
    double speed = jsonl_curve("log", "samples_per_second").value[0];
    assert_true(waited >= 0.01 && speed > 0 && speed <= 2 / waited);
}

static bool use_decimal_comma(void) {
    write_file("source", text_bytes("LC_NUMERIC\ndecimal_point \",\"\nthousands_sep \".\"\n"
                                    "grouping 3\nEND LC_NUMERIC\n"));
    const char *command[] = {"localedef", "--quiet", "--force", "-i", "source", "./comma", NULL};
    pid_t child = 0;
    if (posix_spawnp(&child, *command, NULL, NULL, (char *const *)command, environ) == 0)
        waitpid(child, NULL, 0);
    setenv("LOCPATH", ".", 1);
    bool found = setlocale(LC_NUMERIC, "comma");
    unsetenv("LOCPATH");
    return found;
}

TEST(a_decimal_comma_changes_nothing) {
    if (!use_decimal_comma()) skip();
    run self = logged_run();
    train_until(&self, 9);
    reel_checkpoint_save(self.checkpoint);
    self = logged_run();
    train_until(&self, LAST);
    assert_string_equal(localeconv()->decimal_point, ",");
    setlocale(LC_NUMERIC, "C");
    finish_and_expect_whole_logs(self);
}

TEST(odd_names_and_values_are_valid_in_both_logs) {
    char long_name[300] = {0};
    memset(long_name, 'x', sizeof long_name - 1);
    const reel_named_value values[] = {{"a \"b\" \\ größer", 0.1 + 0.2},
                                       {"two\nlines", INFINITY},
                                       {"bad\xff", -INFINITY},
                                       {long_name, -1e300},
                                       {"tiny", 5e-324},
                                       {"none", NAN}};
    const char *logged[] = {values[0].name, "two\\x0alines", "bad\\xff", long_name, "tiny"};
    reel_telemetry telemetry = reel_telemetry_new(LOGS);
    reel_telemetry_scalars(telemetry, values, 6);
    reel_telemetry_scalar(telemetry, "tiny", 2);
    for (int i = 0; i < 5; i++) {
        curve text = jsonl_curve("log", logged[i]), board = board_curve("runs/board", logged[i]);
        assert_true(text.count == 1 && text.value[0] == values[i].value);
        assert_true(board.count == 1 && board.value[0] == (float)values[i].value);
    }
    assert_true(isnan(jsonl_curve("log", "none").value[0]));
    assert_true(isnan(board_curve("runs/board", "none").value[0]));
}

TEST(bad_input_is_named_and_counts_nothing) {
    reel_telemetry_new(.log_steps = 0);
    assert_error(REEL_ERROR_ARGUMENT, "log_steps", "not 0");
    reel_telemetry_new(.jsonl = "");
    assert_error(REEL_ERROR_ARGUMENT, "empty");
    reel_telemetry_new(.steps = -1);
    assert_error(REEL_ERROR_ARGUMENT, "last step", "-1");
    reel_telemetry_new(.optim = (reel_optim)VECTOR(1));
    assert_error(REEL_ERROR_HANDLE, "optimizer");
    reel_telemetry telemetry = reel_telemetry_new(LOGS, .log_steps = 1);
    reel_telemetry_step(telemetry, .loss = VECTOR(1, 2));
    assert_error(REEL_ERROR_SHAPE, "one value", "not 2");
    reel_telemetry_step(telemetry, .samples = -2);
    assert_error(REEL_ERROR_ARGUMENT, "samples", "-2");
    reel_telemetry_step(telemetry, .flops = NAN);
    assert_error(REEL_ERROR_ARGUMENT, "flops");
    reel_telemetry_scalars(telemetry, (reel_named_value[]){{"fine", 1}, {"loss", 1}}, 2);
    assert_error(REEL_ERROR_ARGUMENT, "\"loss\"", "another name");
    reel_telemetry_scalar(telemetry, NULL, 1);
    reel_telemetry_step(telemetry);
    assert_error(REEL_ERROR_ARGUMENT, "NULL");
    assert_int_equal(reel_telemetry_steps(telemetry), 0);
    assert_int_equal(read_file("log").size, 0);
}

/* It saves between two lines, and is killed two lines later. */
static int save_and_die(void) {
    run self = logged_run();
    train_until(&self, 7);
    reel_checkpoint_save(self.checkpoint);
    train_until(&self, 13);
    return raise(SIGKILL);
}

static void keep_until(int64_t saved, int64_t stopped) {
    reel_scope scope = reel_scope_open();
    run self = logged_run();
    train_until(&self, saved);
    reel_checkpoint_save(self.checkpoint);
    train_until(&self, stopped);
    reel_scope_close(scope);
}

TEST(a_killed_run_resumes_with_no_gap_and_no_duplicate) {
    int status = RUN_SELF("die");
    assert_true(WIFSIGNALED(status) && WTERMSIG(status) == SIGKILL);
    assert_int_equal(jsonl_curve("log", "loss").count, 3);
    finish_and_expect_whole_logs(logged_run());
    assert_memory_equal(jsonl_curve("log.old-1", "loss").step, ((int64_t[]){8, 12, 0}), 24);
    curve starts = board_curve("runs/board", NULL);
    assert_true(starts.count == 2 && starts.step[0] == 0 && starts.step[1] == 8);
}

static void shorten(const char *pattern, off_t by) {
    glob_t found;
    struct stat info;
    assert_int_equal(glob(pattern, 0, NULL, &found), 0);
    const char *last = found.gl_pathv[found.gl_pathc - 1];
    assert_true(stat(last, &info) == 0 && truncate(last, info.st_size - by) == 0);
    globfree(&found);
}

/* The last record has 44 bytes: this tears its checksum, its data, and both parts of its head. */
TEST(a_torn_last_record_is_cut) {
    static const int missing[] = {1, 10, 34, 41};
    for (int i = 0; i < 4; i++) {
        keep_until(8, 9);
        shorten("log", missing[i]);
        shorten("runs/board/*tfevents*", missing[i]);
    }
    finish_and_expect_whole_logs(logged_run());
}

TEST(a_run_may_roll_back_again_and_again) {
    run self = logged_run();
    static const int64_t saves[] = {0, 6, 12};
    for (int i = 0; i < 3; i++) {
        train_until(&self, saves[i]);
        reel_checkpoint_save(self.checkpoint);
        for (int64_t ahead = 1; ahead <= 6; ahead += 5) {
            train_until(&self, saves[i] + ahead);
            reel_checkpoint_load(self.checkpoint);
        }
    }
    finish_and_expect_whole_logs(self);
}

/* Whether or not the resumed run validates again, and even at step 0. */
TEST(values_of_the_saved_step_stay_once) {
    for (int64_t step = 0; step <= 6; step += 6) {
        run self = logged_run();
        train_until(&self, step);
        reel_telemetry_scalar(self.telemetry, "before", 1);
        reel_checkpoint_save(self.checkpoint);
        reel_telemetry_scalars(self.telemetry, (reel_named_value[]){{"after", 1}, {"again", 1}}, 2);
        reel_telemetry_scalars(logged_run().telemetry,
                               (reel_named_value[]){{"again", 1}, {"new", 1}}, 2);
    }
    finish_and_expect_whole_logs(logged_run());
    const char *names[] = {"before", "after", "again", "new"};
    for (int i = 0; i < 4; i++) {
        assert_int_equal(jsonl_curve("log", names[i]).count, 2);
        assert_int_equal(board_curve("runs/board", names[i]).count, 2);
    }
}

TEST(a_new_run_sets_old_logs_aside) {
    finish_and_expect_whole_logs(logged_run());
    bytes old = read_file("log");
    write_file("log.old-1", text_bytes("mine"));
    write_file("runs/board/events.out.tfevents.9000000000.other", new_bytes(0));
    listen_to_warnings();
    finish_and_expect_whole_logs(logged_run());
    assert_true(file_holds("log.old-2", old) && file_holds("log.old-1", text_bytes("mine")));
    assert_true(warnings == 2 && strstr(last_warning, "log.old-2"));
    assert_int_equal(count_files("runs/board"), 4);
    assert_int_equal(access("runs/board/events.out.tfevents.9000000001.reel", F_OK), 0);
    assert_int_equal(board_curve("runs/board", NULL).step[1], 0);
}

static int64_t synced_bytes;

/* Takes the C library's place, to see what the logs held when they were synced. */
int fdatasync(int descriptor) { /* NOLINT(readability-inconsistent-declaration-parameter-name) */
    synced_bytes += lseek(descriptor, 0, SEEK_END);
    return (int)syscall(SYS_fdatasync, descriptor);
}

TEST(a_save_syncs_the_logs_and_a_step_does_not) {
    run self = new_run("log", NULL);
    synced_bytes = 0;
    train_until(&self, 9);
    assert_int_equal(synced_bytes, 0);
    for (int i = 0; i < 2; i++) reel_checkpoint_save(self.checkpoint);
    assert_int_equal(synced_bytes, read_file("log").size);
}

static bytes checkpoint_at(int64_t step, const char *jsonl, const char *tensorboard) {
    run self = new_run(jsonl, tensorboard);
    train_until(&self, step);
    assert_int_equal(reel_checkpoint_save(self.checkpoint), REEL_OK);
    return read_file("run.h5");
}

TEST(a_checkpoint_is_the_same_whatever_was_logged_and_wherever_it_stopped) {
    bytes unbroken = checkpoint_at(15, NULL, NULL);
    unlink("run.h5");
    checkpoint_at(2, NULL, NULL);
    checkpoint_at(9, "log", "runs/board");
    checkpoint_at(15, NULL, NULL);
    assert_true(file_holds("run.h5", unbroken));
    assert_near(jsonl_curve("log", "loss").value[0], mean_loss(0, 4), 1e-14);
}

static void expect_one_warning(run self, const char *path, const char *reason) {
    train_until(&self, 10);
    assert_int_equal(reel_checkpoint_save(self.checkpoint), REEL_OK);
    train_until(&self, 12);
    reel_checkpoint_load(self.checkpoint);
    train_until(&self, LAST);
    reel_telemetry_finish(self.telemetry);
    assert_values(self.w, 1e-14, w_after(LAST));
    assert_int_equal(warnings, 1);
    assert_true(strstr(last_warning, path) && strstr(last_warning, reason));
    unlink("run.h5");
}

TEST(a_file_that_cannot_be_written_warns_once) {
    assert_int_equal(mkfifo("unread", 0600), 0);
    const char *cases[][2] = {{"nowhere/log", "No such file"},
                              {"/dev/full", "No space"},
                              {"unread", "Broken pipe"},
                              {".", "directory"}};
    for (int i = 0; i < 4; i++) {
        char folder[] = {(char)('a' + i), '\0'};
        listen_to_warnings();
        expect_one_warning(new_run(cases[i][0], folder), cases[i][0], cases[i][1]);
        expect_whole_curves(board_curve, folder, 0x1p-24);
    }
}

TEST(a_folder_that_cannot_be_made_warns_once) {
    write_file("runs", text_bytes("a file"));
    listen_to_warnings();
    expect_one_warning(logged_run(), "runs/board", "Not a directory");
    expect_whole_jsonl();
}

static int open_pipe(void) {
    assert_int_equal(mkfifo("pipe", 0600), 0);
    listen_to_warnings();
    return open("pipe", O_RDONLY | O_NONBLOCK);
}

TEST(a_pipe_that_closes_midway_warns_once) {
    int reading = open_pipe();
    run self = new_run("pipe", "runs/board");
    train_until(&self, 5);
    char text[1024] = {0};
    assert_true(read(reading, text, sizeof text - 1) > 0 && strstr(text, "{\"step\": 4, "));
    close(reading);
    assert_int_equal(warnings, 0);
    expect_one_warning(self, "pipe", "Broken pipe");
    expect_whole_board();
}

TEST(a_pipe_that_is_not_read_holds_nothing_up) {
    int reading = open_pipe(), room = fcntl(reading, F_SETPIPE_SZ, 4096);
    reel_telemetry telemetry =
        reel_telemetry_new(.jsonl = "pipe", .progress = false, .log_steps = 1);
    for (int step = 0; step < room / 32; step++) reel_telemetry_step(telemetry);
    close(reading);
    assert_true(room > 0 && warnings == 1 && strstr(last_warning, "reader lags"));
}

TEST(a_size_limit_leaves_whole_records_and_logging_goes_on_once_it_lifts) {
    run self = logged_run();
    listen_to_warnings();
    train_until(&self, 4);
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){read_file("log").size + 20, before.rlim_max});
    train_until(&self, 12);
    setrlimit(RLIMIT_FSIZE, &before);
    train_until(&self, LAST);
    assert_true(warnings == 2 && strstr(last_warning, "too large"));
    const int64_t written[] = {4, 16, LAST, 0};
    assert_memory_equal(jsonl_curve("log", "loss").step, written, sizeof written);
    assert_memory_equal(board_curve("runs/board", "loss").step, written, sizeof written);
}

TEST(old_logs_stay_if_they_cannot_be_set_aside) {
    finish_and_expect_whole_logs(logged_run());
    bytes old = read_file("log");
    listen_to_warnings();
    struct rlimit before;
    getrlimit(RLIMIT_FSIZE, &before);
    setrlimit(RLIMIT_FSIZE, &(struct rlimit){100, before.rlim_max});
    run self = logged_run();
    train_until(&self, LAST);
    setrlimit(RLIMIT_FSIZE, &before);
    assert_true(warnings == 2 && file_holds("log", old) && count_files(".") == 2);
    expect_whole_board();
}

int main(int argc, char **argv) {
    if (argc > 1 && strcmp(argv[1], "die") == 0) return save_and_die();
    if (argc > 1) cmocka_set_test_filter(argv[1]);
    const struct CMUnitTest tests[] = {
        FILE_CASE(crc32c_gives_the_known_answers),
        FILE_CASE(both_logs_hold_the_figures),
        FILE_CASE(the_norm_is_taken_only_for_a_line),
        FILE_CASE(a_step_that_was_left_out_has_no_norm),
        FILE_CASE(the_norm_is_unscaled_and_unclipped_and_skips_are_counted),
        FILE_CASE(batches_weigh_by_their_counts_and_finishing_writes_the_rest),
        FILE_CASE(the_wait_for_a_loader_is_measured),
        FILE_CASE(a_decimal_comma_changes_nothing),
        FILE_CASE(odd_names_and_values_are_valid_in_both_logs),
        FILE_CASE(bad_input_is_named_and_counts_nothing),
        FILE_CASE(a_killed_run_resumes_with_no_gap_and_no_duplicate),
        FILE_CASE(a_torn_last_record_is_cut),
        FILE_CASE(a_run_may_roll_back_again_and_again),
        FILE_CASE(values_of_the_saved_step_stay_once),
        FILE_CASE(a_new_run_sets_old_logs_aside),
        FILE_CASE(a_save_syncs_the_logs_and_a_step_does_not),
        FILE_CASE(a_checkpoint_is_the_same_whatever_was_logged_and_wherever_it_stopped),
        FILE_CASE(a_file_that_cannot_be_written_warns_once),
        FILE_CASE(a_folder_that_cannot_be_made_warns_once),
        FILE_CASE(a_pipe_that_closes_midway_warns_once),
        FILE_CASE(a_pipe_that_is_not_read_holds_nothing_up),
        FILE_CASE(a_size_limit_leaves_whole_records_and_logging_goes_on_once_it_lifts),
        FILE_CASE(old_logs_stay_if_they_cannot_be_set_aside),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
