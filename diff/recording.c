#include "diff/recording.h"

#include "io/file.h"
#include "io/printable.h"

#include <inttypes.h>
#include <limits.h>
#include <math.h>
#include <string.h>

static void destroy(void *object) {
    rl_recording *self = object;
    rl_hdf5_close(self->hdf5);
    rl_file_close(&self->file);
    free(self->path);
}

/* A checkpoint begins with its seal, so HDF5 never sees one that has not been verified. */
static bool begins_as_hdf5(const rl_file *file) {
    char mark[8];
    return rl_file_read(file, 0, mark, sizeof mark) == 0 &&
           memcmp(mark, "\211HDF\r\n\032\n", sizeof mark) == 0;
}

/* The version is 0 if the file is no recording. */
static rl_recording *open_file(const char *path, double *version) {
    static const rl_class recording_class = {"recording", destroy};
    rl_recording *self = rl_check_path(path) ? rl_object_new(&recording_class, sizeof *self) : NULL;
    if (!self) return NULL;
    self->file.descriptor = -1;
    self->path = rl_format("%s", path);
    if (self->path && rl_file_open_regular(&self->file, self->path) && begins_as_hdf5(&self->file))
        self->hdf5 = rl_hdf5_open(&self->file);
    rl_attribute mark = {"reel_recording"};
    if (self->hdf5) rl_hdf5_read_attributes(self->hdf5, "/", &mark, 1);
    *version = mark.number;
    rl_attributes_free(&mark, 1);
    return reel_ok() ? self : NULL;
}

bool rl_is_recording(const char *path) {
    double version = 0;
    reel_scope scope = reel_scope_open();
    open_file(path, &version);
    return reel_scope_close(scope) == REEL_OK && version != 0;
}

static int count_in(const rl_recording *self, const char *place, const rl_attribute *given) {
    double value = given->number;
    return RL_REQUIRE(!given->text && value >= 0 && value <= INT_MAX && value == floor(value),
                      REEL_ERROR_FORMAT, "in %s, the attribute '%s' of %s must be a count",
                      self->path, given->name, RL_PRINTABLE(place))
               ? (int)value
               : 0;
}

rl_recording *rl_recording_open(const char *path) {
    double version = 0;
    rl_recording *self = open_file(path, &version);
    if (!self ||
        !RL_REQUIRE(version != 0, REEL_ERROR_FORMAT,
                    "%s is not a recording: that is HDF5 with the attribute 'reel_recording'",
                    path) ||
        !RL_REQUIRE(version == RL_RECORDING_VERSION, REEL_ERROR_FORMAT,
                    "%s is a recording of version %g, and this Reel reads version %d", path,
                    version, RL_RECORDING_VERSION))
        return NULL;
    rl_hdf5_limit_cache(self->hdf5);
    rl_attribute place[] = {{"rank"}, {"ranks", .number = 1}};
    rl_hdf5_read_attributes(self->hdf5, "/", place, RL_COUNT(place));
    self->rank = count_in(self, "/", &place[0]);
    self->ranks = count_in(self, "/", &place[1]);
    rl_attributes_free(place, RL_COUNT(place));
    rl_names steps = {0};
    rl_hdf5_list(self->hdf5, "steps", &steps);
    self->steps = steps.count;
    rl_names_free(&steps);
    return reel_ok() ? self : NULL;
}

static const char *text_in(const rl_recording *self, const char *place, const rl_attribute *given) {
    return RL_REQUIRE(given->text, REEL_ERROR_FORMAT, "in %s, %s needs a string attribute '%s'",
                      self->path, RL_PRINTABLE(place), given->name)
               ? given->text
               : "";
}

static const char *phase_name(int phase) { return rl_phase_name((rl_phase)phase); }
static const char *role_name(int role) { return rl_role_name((rl_role)role); }
static const char *dtype_name(int dtype) { return reel_dtype_name((reel_dtype)dtype); }

static int choice_in(const rl_recording *self, const char *place, const rl_attribute *given,
                     const char *(*name_of)(int), int count) {
    const char *text = text_in(self, place, given);
    for (int i = 0; i < count; i++)
        if (strcmp(text, name_of(i)) == 0) return i;
    reel_fail(REEL_ERROR_FORMAT, "in %s, %s has the unknown %s '%s'", self->path,
              RL_PRINTABLE(place), given->name, RL_PRINTABLE(text));
    return 0;
}

static bool fits_phase(rl_role role, rl_phase phase) {
    if (role <= RL_ROLE_OUTPUT) return phase == RL_FORWARD;
    return role <= RL_ROLE_PARAMETER_GRAD ? phase == RL_BACKWARD
                                          : phase == RL_START || phase == RL_UPDATE;
}

static void read_entry(rl_trace *trace, const char *dataset) {
    enum { PHASE, ROLE, MODULE, NAME, CALL, PASS, KIND, DTYPE, SCALE, EVAL };
    rl_attribute given[] = {{"phase"}, {"role"},  {"module"},
                            {"name"},  {"call"},  {"pass"},
                            {"kind"},  {"dtype"}, {"loss_scale", .number = 1},
                            {"eval"}};
    const rl_recording *self = trace->source;
    rl_trace_entry entry = {.dataset = dataset};
    rl_hdf5_describe(self->hdf5, dataset, &entry.shape, &entry.dtype);
    rl_hdf5_read_attributes(self->hdf5, dataset, given, RL_COUNT(given));
    if (entry.dtype == REEL_AUTO)
        reel_fail(REEL_ERROR_FORMAT, "in %s, %s has an element type that no recording has",
                  self->path, RL_PRINTABLE(dataset));
    entry.phase = choice_in(self, dataset, &given[PHASE], phase_name, RL_PHASES);
    entry.role = choice_in(self, dataset, &given[ROLE], role_name, RL_ROLES);
    entry.module = text_in(self, dataset, &given[MODULE]);
    entry.name = text_in(self, dataset, &given[NAME]);
    entry.call = count_in(self, dataset, &given[CALL]);
    entry.pass = count_in(self, dataset, &given[PASS]);
    entry.in_eval = given[EVAL].number != 0;
    entry.kind = given[KIND].text;
    entry.loss_scale = given[SCALE].number;
    if (given[DTYPE].text)
        entry.dtype = choice_in(self, dataset, &given[DTYPE], dtype_name, REEL_BOOL + 1);
    if (RL_REQUIRE(fits_phase(entry.role, entry.phase), REEL_ERROR_FORMAT,
                   "in %s, %s has the role '%s', which the phase '%s' does not have", self->path,
                   RL_PRINTABLE(dataset), rl_role_name(entry.role), rl_phase_name(entry.phase)))
        rl_trace_add(trace, &entry);
    rl_attributes_free(given, RL_COUNT(given));
}

static int by_leading_number(const void *a, const void *b) {
    const char *first = *(char *const *)a, *second = *(char *const *)b;
    long long x = strtoll(first, NULL, 10), y = strtoll(second, NULL, 10);
    return x != y ? (x > y) - (x < y) : strcmp(first, second);
}

static void read_entries(rl_trace *trace, const char *group) {
    rl_names names = {0};
    if (rl_hdf5_list(trace->source->hdf5, group, &names) && names.count > 0)
        qsort((void *)names.items, (size_t)names.count, sizeof(char *), by_leading_number);
    for (int i = 0; i < names.count && reel_ok(); i++) {
        char *dataset = rl_format("%s/%s", group, names.items[i]);
        if (dataset &&
            RL_REQUIRE(*names.items[i] >= '0' && *names.items[i] <= '9', REEL_ERROR_FORMAT,
                       "in %s, the name of %s must begin with its place in the step",
                       trace->source->path, RL_PRINTABLE(dataset)))
            read_entry(trace, dataset);
        free(dataset);
    }
    rl_names_free(&names);
}

rl_trace *rl_recording_trace(rl_recording *recording, int64_t step) {
    rl_trace *trace =
        recording && RL_REQUIRE(step >= 0 && step < recording->steps, REEL_ERROR_ARGUMENT,
                                "%s has %" PRId64 " steps, so no step %" PRId64, recording->path,
                                recording->steps, step)
            ? rl_trace_new(step)
            : NULL;
    if (!trace) return NULL;
    trace->source = rl_hold(recording);
    char group[32];
    snprintf(group, sizeof group, "steps/%" PRId64, step);
    rl_attribute given[] = {{"skipped"}, {"precision"}};
    rl_hdf5_read_attributes(recording->hdf5, group, given, RL_COUNT(given));
    trace->skipped = given[0].number != 0;
    if (given[1].text)
        trace->precision = choice_in(recording, group, &given[1], dtype_name, REEL_I4 + 1);
    rl_attributes_free(given, RL_COUNT(given));
    read_entries(trace, group);
    return reel_ok() ? trace : NULL;
}
