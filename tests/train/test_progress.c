/* The progress bar on a real terminal, and plain lines elsewhere. */
#include "tests/io/scratch.h"

#include <fcntl.h>
#include <stdlib.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

#define ERASE "\r\033[J"
#define GREEN(text) "\033[32m" text "\033[0m"

static int terminal = -1, real_stderr = -1;

static void send_stderr_to(int descriptor) {
    assert_true(descriptor >= 0);
    real_stderr = dup(STDERR_FILENO);
    dup2(descriptor, STDERR_FILENO);
    close(descriptor);
    reel_set_logger(NULL, NULL);
}

static void restore_stderr(void) {
    dup2(real_stderr, STDERR_FILENO);
    close(real_stderr);
    clearerr(stderr);
}

static void resize(int columns) {
    ioctl(terminal, TIOCSWINSZ, &(struct winsize){24, (unsigned short)columns});
}

static void open_terminal(int columns, const char *kind, const char *no_colour) {
    terminal = posix_openpt(O_RDWR | O_NOCTTY);
    assert_true(terminal >= 0 && grantpt(terminal) == 0 && unlockpt(terminal) == 0);
    resize(columns);
    setenv("TERM", kind, 1);
    setenv("NO_COLOR", no_colour, 1);
    send_stderr_to(open(ptsname(terminal), O_WRONLY | O_NOCTTY));
}

/* All that was written. The terminal has made each "\n" a "\r\n". */
static const char *close_terminal(void) {
    restore_stderr();
    bytes text = new_bytes(1 << 14);
    size_t used = 0;
    for (ssize_t count; (count = read(terminal, text.data + used, text.size - used)) > 0;)
        used += (size_t)count;
    close(terminal);
    return (const char *)text.data;
}

static void assert_holds(const char *text, const char *part) {
    if (!strstr(text, part)) fail_msg("\"%s\" is not in \"%s\"", part, text);
}

static void assert_ends_with(const char *text, const char *end) {
    assert_true(strlen(text) >= strlen(end));
    assert_string_equal(text + strlen(text) - strlen(end), end);
}

/* The loss is the step's number. */
static void step_until(reel_telemetry telemetry, int64_t last) {
    for (int64_t step = reel_telemetry_steps(telemetry) + 1; step <= last; step++)
        reel_telemetry_step(telemetry, .loss = VECTOR((double)step));
}

static void run_four_steps(void) { step_until(reel_telemetry_new(.steps = 4, .log_steps = 2), 4); }

TEST(the_bar_shows_the_first_step_and_stays_after_the_last) {
    open_terminal(100, "xterm", "");
    run_four_steps();
    const char *text = close_terminal();
    assert_holds(text, ERASE "[" GREEN("#####") "...............] step 1/4  ");
    if (test_device().kind == REEL_DEVICE_CPU) assert_holds(text, "step 1/4  loss 1.0000  ");
    assert_holds(text, ERASE "[" GREEN("####################") "] step 4/4  loss 3.5000  ");
    assert_ends_with(text, " samples/s  0:00 left\r\r\n");
    assert_ptr_equal(strchr(text, '\n'), strrchr(text, '\n'));
}

TEST(no_color_leaves_the_bar_without_colour) {
    open_terminal(100, "xterm", "1");
    run_four_steps();
    const char *text = close_terminal();
    assert_holds(text, ERASE "[####################] step 4/4");
    for (const char *at = text; (at = strchr(at, '\033')); at++)
        assert_memory_equal(at, "\033[J", 3);
}

TEST(a_dumb_terminal_gets_plain_lines) {
    open_terminal(100, "dumb", "");
    run_four_steps();
    const char *text = close_terminal();
    assert_ptr_equal(strstr(text, "step 2/4  loss 1.5000  "), text);
    assert_holds(text, " left\r\nstep 4/4  loss 3.5000  ");
    assert_null(strchr(text, '\033'));
}

TEST(no_line_reaches_the_last_column_of_a_resized_window) {
    for (int columns = 1; columns < 100; columns++) {
        open_terminal(200, "xterm", "1");
        reel_telemetry telemetry = reel_telemetry_new(.steps = 2);
        step_until(telemetry, 1);
        reel_telemetry_scalar(telemetry, "accuracy", 0.5);
        resize(columns);
        step_until(telemetry, 2);
        const char *last = strrchr(close_terminal(), '\033') + strlen("\033[J");
        assert_in_range(strcspn(last, "\r"), columns > 1, columns - 1);
        if (columns > 21) assert_holds(last, "step 2/2  loss 1.5000");
        if (columns == 21) assert_null(strstr(last, "loss"));
        if (columns == 99) assert_holds(last, "left  accuracy 0.5\r");
    }
}

static void log_in_brackets(void *context, reel_log_level level, const char *message) {
    (void)context, (void)level;
    fprintf(stderr, "<%s>\n", message);
}

static void say_something(int way, reel_telemetry telemetry) {
    if (way == 1) reel_set_logger(log_in_brackets, NULL);
    if (way < 2) reel_fail(REEL_ERROR_ARGUMENT, "news");
    reel_clear_error();
    if (way == 2) reel_telemetry_print(telemetry, stderr, "%d news\n", 7);
}

TEST(a_message_takes_the_place_of_the_bar) {
    const char *expected[] = {"\r" ERASE "reel: error: news\r\n" ERASE "[",
                              "\r" ERASE "<news>\r\n" ERASE "[", "\r" ERASE "7 news\r\n" ERASE "["};
    for (int way = 0; way < 3; way++) {
        open_terminal(100, "xterm", "");
        reel_telemetry telemetry = reel_telemetry_new(.steps = 2);
        step_until(telemetry, 1);
        say_something(way, telemetry);
        step_until(telemetry, 2);
        assert_holds(close_terminal(), expected[way]);
    }
}

TEST(a_bar_with_no_end_stays_when_its_scope_closes) {
    open_terminal(100, "xterm", "");
    reel_scope scope = reel_scope_open();
    step_until(reel_telemetry_new(.log_steps = 1), 1);
    reel_scope_close(scope);
    const char *text = close_terminal();
    assert_holds(text, ERASE "step 1  loss 1.0000  ");
    assert_ends_with(text, " samples/s\r\r\n");
}

TEST(it_can_be_turned_off) {
    open_terminal(100, "xterm", "");
    reel_telemetry telemetry = reel_telemetry_new(.progress = false, .steps = 2);
    step_until(telemetry, 2);
    reel_telemetry_scalar(telemetry, "accuracy", 0.5);
    reel_telemetry_finish(telemetry);
    assert_string_equal(close_terminal(), "");
}

/* The log goes there too, and must leave alone what the file held. */
TEST(a_file_gets_plain_lines) {
    write_file("err", text_bytes("earlier\n"));
    send_stderr_to(open("err", O_WRONLY | O_APPEND));
    reel_telemetry telemetry = reel_telemetry_new(.jsonl = "/dev/stderr", .log_steps = 2);
    step_until(telemetry, 3);
    reel_telemetry_scalar(telemetry, "accuracy", 0.5);
    reel_telemetry_finish(telemetry);
    restore_stderr();
    const char *text = (const char *)read_file("err").data;
    assert_ptr_equal(strstr(text, "earlier\n{\"step\": 2, "), text);
    assert_holds(text, "}\nstep 2  loss 1.5000  ");
    assert_holds(text, "}\nstep 3  loss 3.0000  ");
    assert_ends_with(text, " samples/s  accuracy 0.5\n");
    assert_null(strpbrk(text, "\r\033"));
}

TEST(values_after_the_last_step_do_not_repeat_its_figures) {
    for (int plain = 0; plain < 2; plain++) {
        open_terminal(100, plain ? "dumb" : "xterm", "");
        reel_telemetry telemetry = reel_telemetry_new(.steps = 2);
        step_until(telemetry, 2);
        reel_telemetry_scalar(telemetry, "accuracy", 0.5);
        reel_telemetry_finish(telemetry);
        const char *text = close_terminal();
        assert_holds(text, "step 2/2  loss 1.5000  ");
        assert_string_equal(strchr(text, '\n'), "\nstep 2/2  accuracy 0.5\r\n");
    }
}

TEST(a_plain_line_gives_each_value_under_its_own_step) {
    open_terminal(100, "dumb", "");
    reel_telemetry telemetry = reel_telemetry_new(.steps = 3);
    reel_telemetry_scalar(telemetry, "accuracy", 0.25);
    step_until(telemetry, 1);
    reel_telemetry_scalar(telemetry, "recall", 0.75);
    step_until(telemetry, 2);
    reel_telemetry_scalar(telemetry, "accuracy", 0.5);
    step_until(telemetry, 3);
    const char *text = close_terminal();
    assert_ptr_equal(
        strstr(text, "step 1/3  recall 0.75\r\nstep 2/3  accuracy 0.5\r\nstep 3/3  loss"), text);
    assert_ends_with(text, " left\r\n");
}

/* The second run has a warning to give, and the third a message. */
TEST(a_closed_pipe_as_standard_error_stops_nothing) {
    int ends[2];
    assert_int_equal(pipe(ends), 0);
    close(ends[0]);
    send_stderr_to(ends[1]);
    const char *paths[] = {"log", "/dev/full", "log"};
    for (int i = 0; i < 3; i++) step_until(reel_telemetry_new(.jsonl = paths[i], .steps = 2), 2);
    restore_stderr();
    assert_holds((const char *)read_file("log").data, "\"loss\": 1.5,");
}

int main(int argc, char **argv) {
    if (argc > 1) cmocka_set_test_filter(argv[1]);
    const struct CMUnitTest tests[] = {
        FILE_CASE(the_bar_shows_the_first_step_and_stays_after_the_last),
        FILE_CASE(no_color_leaves_the_bar_without_colour),
        FILE_CASE(a_dumb_terminal_gets_plain_lines),
        FILE_CASE(no_line_reaches_the_last_column_of_a_resized_window),
        FILE_CASE(a_message_takes_the_place_of_the_bar),
        FILE_CASE(a_bar_with_no_end_stays_when_its_scope_closes),
        FILE_CASE(it_can_be_turned_off),
        FILE_CASE(a_file_gets_plain_lines),
        FILE_CASE(values_after_the_last_step_do_not_repeat_its_figures),
        FILE_CASE(a_plain_line_gives_each_value_under_its_own_step),
        FILE_CASE(a_closed_pipe_as_standard_error_stops_nothing),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
