/* What goes into a line: the figures of the steps since the last, or the caller's own values. */
#include "train/telemetry/telemetry.h"

#include <reel/files.h>
#include <string.h>
#include <time.h>

typedef enum figure {
    LOSS,
    RATE,
    GRAD_NORM,
    LOSS_SCALE,
    SKIPPED_STEPS,
    SAMPLES_PER_SECOND,
    FLOPS_PER_SECOND,
    DATA_WAIT,
    MEMORY,
    PEAK_MEMORY,
    FIGURES,
} figure;

static const char *const figure_names[FIGURES] = {"loss",
                                                  "lr",
                                                  "grad_norm",
                                                  "loss_scale",
                                                  "skipped_steps",
                                                  "samples_per_second",
                                                  "flops_per_second",
                                                  "data_wait_seconds",
                                                  "memory_bytes",
                                                  "peak_memory_bytes"};

typedef struct figures {
    reel_named_value values[FIGURES];
    int count;
} figures;

static void add(figures *line, figure which, double value) {
    line->values[line->count++] = (reel_named_value){figure_names[which], value};
}

double rl_seconds_since_1970(void) {
    struct timespec now;
    clock_gettime(CLOCK_REALTIME, &now);
    return (double)now.tv_sec + 1e-9 * (double)now.tv_nsec;
}

static rl_line write_line(rl_telemetry *self, const reel_named_value *values, int count) {
    rl_line line = {self->step, rl_seconds_since_1970(), values, count};
    for (int i = 0; i < RL_COUNT(self->logs); i++) rl_run_log_write(&self->logs[i], &line);
    self->has_begun = true;
    return line;
}

/* If no step has run since a load, or the last had no samples, the optimizer's norm is another's.
 */
static void add_update(figures *line, const reel_telemetry_options *options, bool has_stepped) {
    if (options->optim) {
        add(line, RATE, reel_optim_lr(options->optim, 0));
        reel_scope scope = reel_scope_open();
        reel_tensor norm = has_stepped ? reel_optim_last_grad_norm(options->optim) : NULL;
        if (norm) add(line, GRAD_NORM, reel_item(norm));
        reel_scope_close(scope);
    }
    if (!options->amp) return;
    add(line, LOSS_SCALE, reel_amp_scale(options->amp));
    add(line, SKIPPED_STEPS, (double)reel_amp_skipped(options->amp));
}

void rl_write_figures(rl_telemetry *self) {
    double opened = self->interval.opened, steps = (double)self->interval.timed_steps;
    rl_totals all = rl_interval_close(&self->interval);
    if (!reel_ok()) return;
    double seconds = self->interval.opened - opened;
    self->line_step = self->step;
    figures line = {0};
    if (all.count > 0) {
        self->loss = all.loss_sum / all.count;
        self->loss_step = self->step;
        add(&line, LOSS, self->loss);
    }
    add_update(&line, &self->options, all.last_samples > 0);
    if (steps > 0) {
        self->samples_per_second = all.samples / seconds;
        add(&line, SAMPLES_PER_SECOND, self->samples_per_second);
        if (all.flops > 0) add(&line, FLOPS_PER_SECOND, all.flops / seconds);
        add(&line, DATA_WAIT, all.waited / steps);
    }
    add(&line, MEMORY, all.memory);
    add(&line, PEAK_MEMORY, all.peak_memory);
    if (reel_ok()) write_line(self, line.values, line.count);
}

static bool check_name(const char *name) {
    if (!RL_REQUIRE(name && *name, REEL_ERROR_ARGUMENT, "the name of a value to log is %s",
                    name ? "empty" : "NULL"))
        return false;
    bool is_taken = strcmp(name, "step") == 0 || strcmp(name, "time") == 0;
    for (int i = 0; i < FIGURES; i++) is_taken |= strcmp(name, figure_names[i]) == 0;
    return RL_REQUIRE(!is_taken, REEL_ERROR_ARGUMENT,
                      "telemetry logs \"%s\" itself: give yours another name, such as \"my/%s\"",
                      name, name);
}

/* JSON and protobuf want UTF-8, and a terminal no controls. */
static char *printable_copy(const char *name) {
    size_t size = strlen(name) * strlen("\\xNN") + 1;
    char *copy = rl_calloc(size, 1);
    reel_printable(name, copy, size);
    return copy;
}

void rl_write_named_values(rl_telemetry *self, const reel_named_value *values, int count) {
    if (!RL_REQUIRE(count >= 0, REEL_ERROR_ARGUMENT, "cannot log %d values", count) || count == 0 ||
        !RL_REQUIRE(values, REEL_ERROR_ARGUMENT, "the values to log are NULL"))
        return;
    reel_named_value *clean = rl_calloc((size_t)count, sizeof *clean);
    if (!clean) return;
    for (int i = 0; i < count && check_name(values[i].name); i++)
        clean[i] = (reel_named_value){printable_copy(values[i].name), values[i].value};
    if (reel_ok()) {
        rl_line line = write_line(self, clean, count);
        rl_bar_note(&self->bar, &line);
    }
    for (int i = 0; i < count; i++) free((void *)clean[i].name);
    free(clean);
}
