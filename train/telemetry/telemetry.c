/* Counting steps, and keeping the sinks at the step that the run is at. */
#include "train/telemetry/telemetry.h"

#include "base/clock.h"
#include "base/options.h"
#include "base/status_line.h"
#include "base/write_guard.h"

#include <inttypes.h>
#include <reel/dist.h>
#include <stdarg.h>

enum { NOT_OPENED = -1 };

static bool is_due(const rl_telemetry *self, int64_t step) {
    return step % self->options.log_steps == 0 || step == self->options.steps;
}

/* The norm costs a pass over the gradients, so only a step that may end a line takes it. */
static void measure_next_step(const rl_telemetry *self, bool enabled) {
    if (self->options.optim) reel_optim_track_grad_norm(self->options.optim, enabled);
}

static void sync_logs(rl_telemetry *self) {
    for (int i = 0; i < RL_COUNT(self->logs); i++) rl_run_log_sync(&self->logs[i]);
}

static void destroy(void *object) {
    rl_telemetry *self = object;
    measure_next_step(self, false);
    for (int i = 0; i < RL_COUNT(self->logs); i++) rl_run_log_free(&self->logs[i]);
    rl_bar_free(&self->bar);
    rl_drop_handle(self->interval.loss_sum);
    rl_drop_handle(self->options.optim);
    rl_drop_handle(self->options.amp);
}

/* This comes before a save, which needs the logs on the disk, or a load, after which any step may
 * be next. */
static void list_state(void *object, reel_visitor *visitor) {
    rl_telemetry *self = object;
    sync_logs(self);
    measure_next_step(self, true);
    self->listed = rl_seconds_now();
    reel_visit_i64(visitor, "step", &self->step);
    reel_visit_i64(visitor, "line_step", &self->line_step);
    reel_visit_i64(visitor, "loss_step", &self->loss_step);
    reel_visit_i64(visitor, "has_begun", &self->has_begun);
    reel_visit_f64(visitor, "loss", &self->loss);
    rl_interval_list_state(&self->interval, visitor);
}

static const rl_class telemetry_class = {"telemetry", destroy, list_state};

static bool check_last_step(int64_t step) {
    return RL_REQUIRE(step >= 0, REEL_ERROR_ARGUMENT,
                      "telemetry's last step must be at least 0, not %" PRId64, step);
}

static bool check_amount(const char *name, double value) {
    return RL_REQUIRE(isfinite(value) && value >= 0, REEL_ERROR_ARGUMENT,
                      "telemetry's %s must be finite and at least 0, not %g", name, value);
}

static bool check_options(const reel_telemetry_options *options) {
    /* These fail for a handle that is stale or of another kind. */
    if (options->optim) reel_optim_steps(options->optim);
    if (options->amp) reel_amp_skipped(options->amp);
    return RL_REQUIRE(options->log_steps >= 1, REEL_ERROR_ARGUMENT,
                      "telemetry's log_steps must be at least 1, not %" PRId64,
                      options->log_steps) &&
           check_last_step(options->steps) &&
           check_amount("flops_per_sample", options->flops_per_sample) &&
           (!options->jsonl || rl_check_path(options->jsonl)) &&
           (!options->tensorboard || rl_check_path(options->tensorboard));
}

reel_telemetry reel_telemetry_new_with(const reel_telemetry_options *options) {
    RL_READ_OPTIONS(reel_telemetry_options, chosen, REEL_TELEMETRY_DEFAULTS_, options);
    rl_telemetry *self =
        check_options(&chosen) ? rl_object_new(&telemetry_class, sizeof *self) : NULL;
    if (!self) return rl_invalid;
    rl_hold_handle(chosen.optim);
    rl_hold_handle(chosen.amp);
    self->options = chosen;
    self->options.jsonl = self->options.tensorboard = NULL;
    /* The folder comes first, since the file may lie in it. */
    self->logs[0] = rl_run_log_new(&rl_tensorboard_format, chosen.tensorboard);
    self->logs[1] = rl_run_log_new(&rl_jsonl_format, chosen.jsonl);
    self->interval = rl_interval_new();
    self->known_step = NOT_OPENED;
    self->listed = rl_seconds_now();
    measure_next_step(self, true);
    return rl_handle_of(self);
}

RL_DEFINE_DEFAULTS(reel_telemetry_defaults, reel_telemetry_options, REEL_TELEMETRY_DEFAULTS_)
RL_DEFINE_DEFAULTS(reel_telemetry_work_defaults, reel_telemetry_work, REEL_TELEMETRY_WORK_DEFAULTS_)

/* A load tells no one, so each call looks whether there was one. */
static void catch_up(rl_telemetry *self) {
    if (!reel_ok() || self->step == self->known_step) return;
    bool is_new_run = self->known_step == NOT_OPENED && self->step == 0 && !self->has_begun;
    self->known_step = self->step;
    self->samples_per_second = -1;
    double began = rl_seconds_now();
    for (int i = 0; reel_world_rank() == 0 && i < RL_COUNT(self->logs); i++)
        rl_run_log_open(&self->logs[i], is_new_run ? RL_NEW_RUN : self->step,
                        rl_seconds_since_1970());
    /* The first step may be over by now. Its time counts, and that of the files does not. */
    double started = self->listed + (rl_seconds_now() - began);
    rl_interval_restart(&self->interval, started);
    if (reel_world_rank() == 0 && self->options.progress)
        rl_bar_start(&self->bar, self->step, started);
}

/* NULL if an error stands, unless the call is one that other ranks wait for. */
static rl_telemetry *begin(reel_telemetry telemetry, bool is_collective) {
    rl_telemetry *self = is_collective && reel_world_size() > 1
                             ? rl_lookup(telemetry, &telemetry_class)
                             : rl_use(telemetry, &telemetry_class);
    if (self) catch_up(self);
    return self;
}

void reel_telemetry_set_last_step(reel_telemetry telemetry, int64_t step) {
    rl_telemetry *self = rl_use(telemetry, &telemetry_class);
    if (!self || !check_last_step(step)) return;
    self->options.steps = step;
    measure_next_step(self, true);
}

static void add_work(rl_telemetry *self, const reel_telemetry_work *given) {
    RL_READ_OPTIONS(reel_telemetry_work, work, REEL_TELEMETRY_WORK_DEFAULTS_, given);
    if (work.count < 0) work.count = work.samples;
    if (work.flops == 0) work.flops = (double)work.samples * self->options.flops_per_sample;
    if (check_amount("samples", (double)work.samples) && check_amount("flops", work.flops) &&
        check_amount("data_wait", work.data_wait) &&
        RL_REQUIRE(!work.loss || reel_numel(work.loss) == 1, REEL_ERROR_SHAPE,
                   "telemetry's loss must be one value, not %" PRId64, reel_numel(work.loss)))
        rl_interval_add(&self->interval, &work);
}

void reel_telemetry_batch_with(reel_telemetry telemetry, const reel_telemetry_work *work) {
    rl_telemetry *self = begin(telemetry, false);
    if (self) add_work(self, work);
}

/* Before the first line the bar shows the interval so far, where that needs no GPU and no other
 * rank.
 */
static rl_progress progress_of(const rl_telemetry *self) {
    rl_progress now = {self->step, self->options.steps, self->loss, self->samples_per_second,
                       self->loss_step > 0};
    const rl_interval *interval = &self->interval;
    if (now.samples_per_second >= 0 || interval->timed_steps == 0 || reel_world_size() > 1 ||
        reel_device_of(interval->loss_sum).kind != REEL_DEVICE_CPU)
        return now;
    now.samples_per_second = interval->samples / (rl_seconds_now() - interval->opened);
    if (interval->count > 0) now.loss = reel_item(interval->loss_sum) / interval->count;
    now.has_loss |= interval->count > 0;
    return now;
}

static void show_progress(rl_telemetry *self, bool is_last) {
    if (!reel_ok() || !(is_last || rl_bar_is_due(&self->bar, self->line_step == self->step)))
        return;
    rl_progress now = progress_of(self);
    (is_last ? rl_bar_end : rl_bar_show)(&self->bar, &now);
}

void reel_telemetry_step_with(reel_telemetry telemetry, const reel_telemetry_work *work) {
    rl_telemetry *self = begin(telemetry, true);
    if (!self) return;
    add_work(self, work);
    if (!reel_ok() && reel_world_size() == 1) return;
    self->known_step += self->known_step == self->step;
    self->step++;
    self->has_begun = true;
    rl_interval_end_step(&self->interval);
    if (is_due(self, self->step)) rl_write_figures(self);
    measure_next_step(self, is_due(self, self->step + 1));
    show_progress(self, self->step == self->options.steps);
}

reel_batch reel_telemetry_next(reel_telemetry telemetry, reel_loader loader) {
    rl_telemetry *self = begin(telemetry, false);
    double began = rl_seconds_now();
    reel_batch batch = reel_loader_next(loader);
    if (self) self->interval.waited += rl_seconds_now() - began;
    return batch;
}

void reel_telemetry_scalars(reel_telemetry telemetry, const reel_named_value *values, int count) {
    rl_telemetry *self = begin(telemetry, false);
    if (self) rl_write_named_values(self, values, count);
}

void reel_telemetry_scalar(reel_telemetry telemetry, const char *name, double value) {
    reel_telemetry_scalars(telemetry, &(reel_named_value){name, value}, 1);
}

void reel_telemetry_print(reel_telemetry telemetry, FILE *stream, const char *format, ...) {
    if (!rl_use(telemetry, &telemetry_class) ||
        !RL_REQUIRE(stream && format, REEL_ERROR_ARGUMENT, "the %s to print is NULL",
                    stream ? "format" : "stream on which") ||
        reel_world_rank() != 0)
        return;
    rl_write_guard guard = rl_guard_writes();
    rl_erase_status_line();
    va_list arguments;
    va_start(arguments, format);
    vfprintf(stream, format, arguments);
    va_end(arguments);
    fflush(stream);
    rl_unguard_writes(&guard);
}

void reel_telemetry_finish(reel_telemetry telemetry) {
    rl_telemetry *self = begin(telemetry, true);
    if (!self) return;
    if (self->line_step != self->step) rl_write_figures(self);
    sync_logs(self);
    show_progress(self, true);
}

int64_t reel_telemetry_steps(reel_telemetry telemetry) {
    const rl_telemetry *self = rl_lookup(telemetry, &telemetry_class);
    return self ? self->step : 0;
}

double reel_telemetry_loss(reel_telemetry telemetry) {
    const rl_telemetry *self = rl_lookup(telemetry, &telemetry_class);
    return self && self->loss_step > 0 ? self->loss : NAN;
}
