#include "train/telemetry/bar.h"

#include "base/clock.h"
#include "base/status_line.h"
#include "base/terminal.h"
#include "base/write_guard.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>
#include <sys/ioctl.h>
#include <unistd.h>

static const double seconds_between_bars = 0.1, seconds_between_lines = 5;
enum { LONGEST_TEXT = 1024, MOST_CELLS = 20, FEWEST_CELLS = 5, AROUND_CELLS = sizeof "[] " - 1 };

void rl_bar_start(rl_bar *bar, int64_t step, double started) {
    bar->is_on = true;
    bar->is_terminal = rl_is_terminal(STDERR_FILENO);
    bar->is_coloured = rl_wants_colour(STDERR_FILENO);
    bar->first_step = bar->shown_step = step;
    bar->started = started;
    bar->shown = -INFINITY;
    for (int i = 0; i < bar->values.count; i++)
        bar->values.items[i].is_new &= bar->values.items[i].step <= step;
}

bool rl_bar_is_due(const rl_bar *bar, bool ended_line) {
    if (!bar->is_on || !(bar->is_terminal || ended_line)) return false;
    double interval = bar->is_terminal ? seconds_between_bars : seconds_between_lines;
    return rl_seconds_now() - bar->shown >= interval;
}

static rl_bar_value *find_or_add(rl_bar *bar, const char *name) {
    for (int i = 0; i < bar->values.count; i++)
        if (strcmp(bar->values.items[i].name, name) == 0) return &bar->values.items[i];
    char *copy = rl_format("%s", name);
    if (copy && RL_PUSH(bar->values, (rl_bar_value){copy}))
        return &bar->values.items[bar->values.count - 1];
    free(copy);
    return NULL;
}

void rl_bar_note(rl_bar *bar, const rl_line *line) {
    for (int i = 0; bar->is_on && i < line->count; i++) {
        rl_bar_value *known = find_or_add(bar, line->values[i].name);
        if (known) *known = (rl_bar_value){known->name, line->values[i].value, line->step, true};
    }
}

/* No character takes more columns than it has bytes. */
typedef struct text {
    char bytes[LONGEST_TEXT];
    int length, room;
} text;

/* Whole or not at all, since half a number would mislead. */
REEL_PRINTF(2, 3) static void add_field(text *self, const char *format, ...) {
    char field[LONGEST_TEXT];
    va_list arguments;
    va_start(arguments, format);
    int length = vsnprintf(field, sizeof field, format, arguments);
    va_end(arguments);
    const char *gap = self->length ? "  " : "";
    if (length < 0 || self->length + (int)strlen(gap) + length > self->room) return;
    self->length = (int)(stpcpy(stpcpy(self->bytes + self->length, gap), field) - self->bytes);
}

static void add_time_left(text *self, const rl_bar *bar, const rl_progress *now) {
    if (now->step <= bar->first_step || now->step > now->last_step) return;
    double pace = (rl_seconds_now() - bar->started) / (double)(now->step - bar->first_step);
    long left = lround(fmin(pace * (double)(now->last_step - now->step), INT32_MAX));
    if (left < 3600)
        add_field(self, "%ld:%02ld left", left / 60, left % 60);
    else
        add_field(self, "%ld:%02ld:%02ld left", left / 3600, left / 60 % 60, left % 60);
}

static void add_step(text *self, const rl_progress *now) {
    if (now->last_step > 0)
        add_field(self, "step %" PRId64 "/%" PRId64, now->step, now->last_step);
    else
        add_field(self, "step %" PRId64, now->step);
    if (self->length == 0) add_field(self, "%" PRId64, now->step);
}

static void add_figures(text *self, const rl_bar *bar, const rl_progress *now) {
    add_step(self, now);
    bool is_moderate = fabs(now->loss) >= 1e-3 && fabs(now->loss) < 1e6;
    if (now->has_loss) add_field(self, is_moderate ? "loss %.4f" : "loss %.3g", now->loss);
    if (now->samples_per_second >= 0)
        add_field(self, "%.*f samples/s", now->samples_per_second < 10 ? 2 : 0,
                  now->samples_per_second);
    add_time_left(self, bar, now);
}

static void add_value(text *self, rl_bar_value *value) {
    add_field(self, "%s %.5g", value->name, value->value);
    value->is_new = false;
}

/* Whether this step's figures are on a line that stays. */
static bool has_told(const rl_bar *bar, const rl_progress *now) {
    return !bar->is_standing && isfinite(bar->shown) && bar->shown_step == now->step;
}

/* A line stays, so it has only the values of its own step. */
static void print_with_values(text *line, rl_bar *bar, int64_t step) {
    for (int i = 0; i < bar->values.count; i++) {
        rl_bar_value *each = &bar->values.items[i];
        if (each->is_new && each->step == step) add_value(line, each);
    }
    fprintf(stderr, "%s\n", line->bytes);
}

static int64_t first_untold_step(const rl_bar *bar, int64_t at_most) {
    for (int i = 0; i < bar->values.count; i++)
        if (bar->values.items[i].is_new) at_most = RL_MIN(at_most, bar->values.items[i].step);
    return at_most;
}

static void print_lines(rl_bar *bar, const rl_progress *now) {
    for (int64_t step; (step = first_untold_step(bar, now->step)) < now->step;) {
        text earlier = {.room = LONGEST_TEXT - 1};
        add_step(&earlier, &(rl_progress){step, now->last_step});
        print_with_values(&earlier, bar, step);
    }
    text line = {.room = LONGEST_TEXT - 1};
    if (has_told(bar, now))
        add_step(&line, now);
    else
        add_figures(&line, bar, now);
    print_with_values(&line, bar, now->step);
}

/* Asked each time, so that a resize needs no signal handler. The last column would wrap. */
static int usable_columns(void) {
    struct winsize window;
    bool known = ioctl(STDERR_FILENO, TIOCGWINSZ, &window) == 0 && window.ws_col > 0;
    return RL_MIN(known ? window.ws_col : 80, LONGEST_TEXT) - 1;
}

/* The figures come first, then the cells, and the named values get what is left. */
static void draw(rl_bar *bar, const rl_progress *now) {
    text figures = {.room = usable_columns()};
    add_figures(&figures, bar, now);
    int cells = RL_MIN(figures.room - figures.length - AROUND_CELLS, MOST_CELLS);
    bool has_cells = now->last_step > 0 && cells >= FEWEST_CELLS;
    if (has_cells) figures.room -= cells + AROUND_CELLS;
    for (int i = 0; i < bar->values.count; i++) add_value(&figures, &bar->values.items[i]);
    if (!has_cells) {
        rl_draw_status_line(figures.bytes);
        return;
    }
    int full = (int)(cells * fmin((double)now->step / (double)now->last_step, 1));
    char line[2 * LONGEST_TEXT];
    snprintf(line, sizeof line, "[%s%.*s%s%.*s] %s", bar->is_coloured ? "\033[32m" : "", full,
             "####################", bar->is_coloured ? "\033[0m" : "", cells - full,
             "....................", figures.bytes);
    rl_draw_status_line(line);
}

void rl_bar_show(rl_bar *bar, const rl_progress *progress) {
    bool draws = bar->is_terminal && !has_told(bar, progress);
    rl_write_guard guard = rl_guard_writes();
    (draws ? draw : print_lines)(bar, progress);
    rl_unguard_writes(&guard);
    bar->is_standing = draws;
    bar->shown = rl_seconds_now();
    bar->shown_step = progress->step;
}

void rl_bar_end(rl_bar *bar, const rl_progress *progress) {
    bool has_news = bar->is_standing || progress->step != bar->shown_step;
    for (int i = 0; i < bar->values.count; i++) has_news |= bar->values.items[i].is_new;
    if (bar->is_on && has_news) rl_bar_show(bar, progress);
    if (bar->is_standing) rl_keep_status_line();
    bar->is_standing = false;
}

void rl_bar_free(rl_bar *bar) {
    if (bar->is_standing) rl_keep_status_line();
    for (int i = 0; i < bar->values.count; i++) free(bar->values.items[i].name);
    free(bar->values.items);
}
