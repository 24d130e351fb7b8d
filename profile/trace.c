/* The trace, in Chrome's Trace Event Format. It is written a piece at a time, and with whole
 * numbers alone, which no locale can change. */
#include "io/paths.h"
#include "io/replace.h"
#include "profile/profile.h"

#include <inttypes.h>
#include <stdarg.h>
#include <unistd.h>

int rl_add_event(rl_profile *self, rl_trace_event event) {
    if (self->events.count < self->options.trace_events && RL_PUSH(self->events, event))
        return self->events.count - 1;
    self->events_dropped++;
    return RL_NONE;
}

enum { LONGEST_PIECE = 4 * RL_NAME_SIZE, BUFFER_SIZE = 1 << 16 };

typedef struct writer {
    const rl_profile *profile;
    rl_replacement output;
    int process;
    int64_t offset;
    size_t used;
    char buffer[BUFFER_SIZE];
} writer;

static void flush(writer *self) {
    const rl_file *file = &self->output.file;
    if (reel_ok())
        rl_check_io(rl_file_write(file, self->offset, self->buffer, self->used), "write",
                    file->path);
    self->offset += (int64_t)self->used;
    self->used = 0;
}

static REEL_PRINTF(2, 3) void put(writer *self, const char *format, ...) {
    if (self->used + LONGEST_PIECE > BUFFER_SIZE) flush(self);
    va_list arguments;
    va_start(arguments, format);
    self->used += (size_t)vsnprintf(self->buffer + self->used, LONGEST_PIECE, format, arguments);
    va_end(arguments);
}

/* Names are printable UTF-8 already. */
static void put_text(writer *self, const char *key, const char *text) {
    char escaped[2 * RL_NAME_SIZE], *end = escaped;
    for (; *text; *end++ = *text++)
        if (*text == '"' || *text == '\\') *end++ = '\\';
    *end = '\0';
    put(self, "\"%s\":\"%s\"", key, escaped);
}

static void put_time(writer *self, const char *key, int64_t nanoseconds) {
    put(self, "\"%s\":%" PRId64 ".%03d,", key, nanoseconds / 1000, (int)(nanoseconds % 1000));
}

/* Threads have the system's ids, which are below this. */
static int track_of_gpu(int timeline) { return (1 << 23) + timeline; }

static void put_track_name(writer *self, int track, const char *name) {
    put(self, ",\n{\"ph\":\"M\",\"name\":\"thread_name\",\"pid\":%d,\"tid\":%d,", self->process,
        track);
    put(self, "\"args\":{\"name\":\"%s\"}}", name);
}

static void put_names(writer *self) {
    const rl_profile *profile = self->profile;
    put(self, "{\"ph\":\"M\",\"name\":\"process_name\",\"pid\":%d,\"args\":{\"name\":\"rank %d\"}}",
        self->process, profile->rank);
    for (int i = 0; i < profile->lanes.count; i++) {
        int id = profile->lanes.items[i].thread_id;
        put_track_name(self, id, id == self->process ? "main" : "thread");
    }
    for (int i = 0; i < profile->timelines.count; i++)
        put_track_name(self, track_of_gpu(i), profile->timelines.items[i].device->name);
}

static const char *category_of(const rl_call_place *place) {
    switch (place->kind) {
    case RL_SPAN_MODULE: return "module";
    case RL_SPAN_PROGRAM: return "fused";
    case RL_SPAN_KERNEL: return "kernel";
    default: return "op";
    }
}

/* On a GPU's track there is no op around a kernel, so it has that op's name. */
static void put_span(writer *self, const rl_trace_event *event) {
    const rl_profile *profile = self->profile;
    const rl_call_place *place = &profile->places.items[event->place];
    bool on_gpu = event->track == RL_ON_TIMELINE;
    put(self, "\"ph\":\"X\",\"cat\":\"%s\",\"tid\":%d,", category_of(place),
        on_gpu ? track_of_gpu(event->index) : profile->lanes.items[event->index].thread_id);
    put_time(self, "dur", event->duration);
    put_text(self, "name",
             on_gpu ? profile->places.items[rl_row_place(profile, event->place)].name
                    : place->name);
    put(self, ",\"args\":{\"phase\":\"%s\",", rl_phase_names[place->phase]);
    if (on_gpu) put(self, "\"kernel\":\"%s\",", place->name);
    if (event->value > 0) put(self, "\"flops\":%.0f,", event->value);
    put_text(self, "module", profile->modules.items[place->module].path);
}

static void put_event(writer *self, const rl_trace_event *event) {
    put(self, ",\n{\"pid\":%d,", self->process);
    put_time(self, "ts", event->start);
    if (event->track == RL_ON_LEDGER)
        put(self, "\"ph\":\"C\",\"name\":\"memory on %s\",\"args\":{\"bytes\":%.0f",
            self->profile->ledgers.items[event->index].device->name, event->value);
    else
        put_span(self, event);
    put(self, "}}");
}

static void put_trace(writer *self) {
    const rl_profile *profile = self->profile;
    put(self, "{\"traceEvents\":[\n");
    put_names(self);
    for (int i = 0; i < profile->events.count && reel_ok(); i++)
        put_event(self, &profile->events.items[i]);
    put(self, "\n],\"otherData\":{\"events_dropped\":%" PRId64 "}}\n", profile->events_dropped);
    flush(self);
}

void rl_write_trace(const rl_profile *self, const char *path) {
    if (!rl_check_path(path)) return;
    char *own = self->among_others ? rl_path_of_rank(path, self->rank) : rl_format("%s", path);
    writer *out = own ? rl_calloc(1, sizeof *out) : NULL;
    if (out) {
        out->profile = self;
        out->process = getpid();
        if (rl_replace_begin(&out->output, own)) put_trace(out);
        rl_replace_end(&out->output);
    }
    free(out);
    free(own);
}
