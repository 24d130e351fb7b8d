/* The recorder: a tracer whose entries go to a file. */
#include "base/log.h"
#include "base/options.h"
#include "diff/record/tracer.h"
#include "diff/record/writer.h"

#include <inttypes.h>
#include <reel/diff/record.h>

typedef struct rl_recorder {
    rl_object object;
    rl_tracer *tracer; /* NULL once it has stopped */
    rl_writer writer;
    int64_t steps_wanted;
    reel_status trouble; /* with a write */
    bool has_warned;
} rl_recorder;

/* A full disk must not end a run, but a device's failure that a read has brought to light must. */
static void survive_failed_write(rl_recorder *self) {
    if (reel_error_status() != REEL_ERROR_IO) return;
    rl_writer_close(&self->writer);
    self->trouble = REEL_ERROR_IO;
    reel_clear_error();
}

static void take(void *context, const rl_trace_entry *entry) {
    rl_recorder *self = context;
    if (self->trouble == REEL_OK && !rl_writer_add(&self->writer, entry))
        survive_failed_write(self);
}

static void end_step(rl_recorder *self, bool skipped) {
    if (self->trouble == REEL_OK && reel_ok() &&
        !rl_writer_end_step(&self->writer, skipped, self->tracer->precision))
        survive_failed_write(self);
    rl_tracer_next_step(self->tracer);
}

/* The step in which a run has failed is the one most worth keeping. */
static void stop(void *object) {
    rl_recorder *self = object;
    rl_stashed_error standing;
    rl_stash_error(&standing);
    if (self->tracer && self->writer.hdf5) end_step(self, false);
    rl_tracer_stop(self->tracer);
    rl_drop(self->tracer);
    self->tracer = NULL;
    rl_writer_close(&self->writer);
    rl_restore_error(&standing);
}

static const rl_class recorder_class = {"recorder", stop};

static void start_tracing(rl_recorder *self, reel_module model,
                          const reel_record_options *options) {
    rl_diff_names names;
    reel_scope scope = rl_scope_enter();
    if (rl_diff_names_read(
            &(reel_diff_options){.include = options->include, .exclude = options->exclude}, &names))
        self->tracer = rl_hold(rl_tracer_new(
            model, &names,
            (rl_tracer_client){.take = take, .context = self, .skips_eval = !options->eval}));
    rl_diff_check_patterns_matched(&names);
    rl_diff_names_free(&names);
    rl_scope_leave(scope);
    reel_optim optims[] = {options->optim, options->second_optim};
    for (int i = 0; self->tracer && i < RL_COUNT(optims); i++)
        if (optims[i]) rl_anatomy_add_optim(&self->tracer->anatomy, optims[i]);
}

reel_recorder reel_record_with(reel_module model, const char *path,
                               const reel_record_options *options) {
    RL_READ_OPTIONS(reel_record_options, chosen, REEL_RECORD_DEFAULTS_, options);
    rl_recorder *self =
        RL_REQUIRE(chosen.steps > 0, REEL_ERROR_ARGUMENT,
                   "a recorder's .steps must be above 0, not %" PRId64, chosen.steps)
            ? rl_object_new(&recorder_class, sizeof *self)
            : NULL;
    if (!self) return rl_invalid;
    self->writer.file.descriptor = -1;
    self->steps_wanted = chosen.steps;
    start_tracing(self, model, &chosen);
    if (reel_ok() && rl_writer_open(&self->writer, path))
        rl_tracer_take_state(self->tracer, RL_START);
    if (!reel_ok()) stop(self);
    return rl_handle_of(self);
}

RL_DEFINE_DEFAULTS(reel_record_defaults, reel_record_options, REEL_RECORD_DEFAULTS_)

static bool was_skipped(const rl_anatomy *anatomy) {
    for (int i = 0; i < anatomy->optims.count; i++)
        if (anatomy->optims.items[i]->skipped_in_a_row > 0) return true;
    return false;
}

static void warn_of_newcomer(rl_recorder *self) {
    char *path = self->has_warned ? NULL : rl_anatomy_newcomer(&self->tracer->anatomy);
    if (!path) return;
    rl_log(REEL_LOG_WARNING,
           "the recording lacks '%s' and all else that was added to the model after reel_record",
           path);
    self->has_warned = true;
    free(path);
}

reel_status reel_record_step(reel_recorder recorder) {
    rl_recorder *self = rl_use(recorder, &recorder_class);
    if (!self) return reel_error_status();
    if (self->tracer) {
        warn_of_newcomer(self);
        rl_tracer_take_state(self->tracer, RL_UPDATE);
        end_step(self, was_skipped(&self->tracer->anatomy));
        if (self->trouble != REEL_OK || self->writer.steps >= self->steps_wanted) stop(self);
    }
    return reel_ok() ? self->trouble : reel_error_status();
}

reel_status reel_record_stop(reel_recorder recorder) {
    rl_recorder *self = rl_lookup(recorder, &recorder_class);
    if (self) stop(self);
    return self && reel_ok() ? self->trouble : reel_error_status();
}
