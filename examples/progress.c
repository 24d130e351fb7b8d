#include "progress.h"

#include <inttypes.h>
#include <sys/ioctl.h>
#include <time.h>
#include <unistd.h>

#define ERASE_LINE "\r\033[K"

static const double seconds_between_bars = 0.25, seconds_between_lines = 5;

static double now(void) {
    struct timespec time;
    clock_gettime(CLOCK_MONOTONIC, &time);
    return (double)time.tv_sec + 1e-9 * (double)time.tv_nsec;
}

/* A message takes the bar's line, and the bar returns below it. */
static void log_over_bar(void *context, reel_log_level level, const char *message) {
    static const char *const labels[] = {"", "warning: ", "error: "};
    (void)context;
    fprintf(stderr, ERASE_LINE "reel: %s%s\n", labels[level], message);
}

progress progress_start(int64_t first_step, int64_t last_step) {
    progress bar = {.first_step = first_step, .step = first_step, .last_step = last_step};
    bar.terminal = isatty(STDERR_FILENO);
    if (bar.terminal) reel_set_logger(log_over_bar, NULL);
    bar.started = bar.drawn = now();
    return bar;
}

static void describe(const progress *bar, double loss, char *text, size_t size) {
    double elapsed = bar->drawn - bar->started;
    double per_step = elapsed / (double)(bar->step - bar->first_step);
    int64_t left = llround(per_step * (double)(bar->last_step - bar->step));
    snprintf(text, size,
             "step %" PRId64 "/%" PRId64 "  loss %.4f  %.0f samples/s  %" PRId64 ":%02d left",
             bar->step, bar->last_step, loss, (double)bar->samples / elapsed, left / 60,
             (int)(left % 60));
}

static int terminal_columns(void) {
    struct winsize window;
    bool known = ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0;
    return known ? window.ws_col : 80;
}

/* The line is cut to the window, since only the last row of a wrapped line could be erased. */
static void draw_bar(const progress *bar, const char *text) {
    char line[160], cells[] = "....................";
    int64_t filled = (int64_t)(sizeof cells - 1) * bar->step / bar->last_step;
    for (int64_t i = 0; i < filled; i++) cells[i] = '#';
    snprintf(line, sizeof line, "[%s] %s", cells, text);
    fprintf(stderr, ERASE_LINE "%.*s%s", terminal_columns() - 1, line,
            bar->step == bar->last_step ? "\n" : "");
}

void progress_step(progress *bar, reel_tensor loss, int64_t samples) {
    bar->step++;
    bar->samples += samples;
    double interval = bar->terminal ? seconds_between_bars : seconds_between_lines;
    bool at_an_end = bar->step == bar->first_step + 1 || bar->step == bar->last_step;
    if (!at_an_end && now() - bar->drawn < interval) return;

    double value = reel_item(loss);
    if (!reel_ok()) return;
    bar->drawn = now(); /* after the read, when the device has caught up */
    char text[128];
    describe(bar, value, text, sizeof text);
    if (bar->terminal)
        draw_bar(bar, text);
    else
        fprintf(stderr, "%s\n", text);
}

double progress_finish(const progress *bar) {
    reel_synchronize(reel_default_device());
    if (bar->terminal) reel_set_logger(NULL, NULL);
    return now() - bar->started;
}
