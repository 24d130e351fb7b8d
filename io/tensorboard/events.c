#include "io/tensorboard/events.h"

#include "io/tensorboard/records.h"

#include <stdlib.h>
#include <string.h>

/* A field's key is its number and its wire type. The numbers are those of TensorBoard's event.proto
 * and summary.proto. */
enum { VARINT = 0, FIXED64 = 1, BYTES = 2, FIXED32 = 5 };
enum {
    EVENT_WALL_TIME = 1 << 3 | FIXED64,
    EVENT_STEP = 2 << 3 | VARINT,
    EVENT_FILE_VERSION = 3 << 3 | BYTES,
    EVENT_SUMMARY = 5 << 3 | BYTES,
    EVENT_SESSION_LOG = 7 << 3 | BYTES,
    SUMMARY_VALUE = 1 << 3 | BYTES,
    VALUE_TAG = 1 << 3 | BYTES,
    VALUE_SIMPLE = 2 << 3 | FIXED32,
    SESSION_STATUS = 1 << 3 | VARINT,
};
enum { STATUS_START = 1 };

static size_t varint_size(uint64_t value) { return value < 0x80 ? 1 : 1 + varint_size(value >> 7); }
static size_t bytes_field_size(size_t length) { return 1 + varint_size(length) + length; }

static void put_varint_field(FILE *stream, int key, uint64_t value) {
    fputc(key, stream);
    for (; value >= 0x80; value >>= 7) fputc((int)(value & 0x7F) | 0x80, stream);
    fputc((int)value, stream);
}

static void put_bytes_field(FILE *stream, int key, const void *data, size_t length) {
    put_varint_field(stream, key, length);
    (void)fwrite(data, 1, length, stream);
}

typedef struct event {
    FILE *fields;
    char *data;
    size_t size;
} event;

static bool begin_event(event *self, double time, int64_t step) {
    self->fields = open_memstream(&self->data, &self->size);
    if (!self->fields) return false;
    uint64_t bits;
    memcpy(&bits, &time, sizeof bits);
    fputc(EVENT_WALL_TIME, self->fields);
    rl_put_little_endian(self->fields, bits, sizeof bits);
    put_varint_field(self->fields, EVENT_STEP, (uint64_t)step);
    return true;
}

static bool end_event(event *self, FILE *stream) {
    bool whole = !ferror(self->fields);
    whole = fclose(self->fields) == 0 && whole && self->data;
    if (whole) rl_put_record(stream, self->data, self->size);
    free(self->data);
    return whole;
}

static bool put_simple_event(FILE *stream, double time, int64_t step, int key, const char *data) {
    event self = {0};
    if (!begin_event(&self, time, step)) return false;
    put_bytes_field(self.fields, key, data, strlen(data));
    return end_event(&self, stream);
}

bool rl_put_event_header(FILE *stream, double time, int64_t first_step) {
    static const char start[] = {SESSION_STATUS, STATUS_START, '\0'};
    return put_simple_event(stream, time, 0, EVENT_FILE_VERSION, "brain.Event:2") &&
           put_simple_event(stream, time, first_step, EVENT_SESSION_LOG, start);
}

static size_t value_size(rl_event_scalar scalar) {
    return bytes_field_size(strlen(scalar.tag)) + 1 + sizeof scalar.value;
}

static void put_value(FILE *stream, rl_event_scalar scalar) {
    uint32_t bits;
    memcpy(&bits, &scalar.value, sizeof bits);
    put_varint_field(stream, SUMMARY_VALUE, value_size(scalar));
    put_bytes_field(stream, VALUE_TAG, scalar.tag, strlen(scalar.tag));
    fputc(VALUE_SIMPLE, stream);
    rl_put_little_endian(stream, bits, sizeof bits);
}

bool rl_put_event_scalars(FILE *stream, double time, int64_t step, const rl_event_scalar *scalars,
                          int count) {
    event self = {0};
    if (!begin_event(&self, time, step)) return false;
    size_t summary_size = 0;
    for (int i = 0; i < count; i++) summary_size += bytes_field_size(value_size(scalars[i]));
    put_varint_field(self.fields, EVENT_SUMMARY, summary_size);
    for (int i = 0; i < count; i++) put_value(self.fields, scalars[i]);
    return end_event(&self, stream);
}

typedef struct span {
    const unsigned char *at, *end;
} span;

typedef struct field {
    uint64_t key, number;
    span bytes;
} field;

static bool get_varint(span *rest, uint64_t *value) {
    *value = 0;
    for (int shift = 0; shift < 64 && rest->at < rest->end; shift += 7) {
        *value |= (uint64_t)(*rest->at & 0x7F) << shift;
        if (*rest->at++ < 0x80) return true;
    }
    return false;
}

static bool get_field(span *rest, field *next) {
    *next = (field){0};
    if (!get_varint(rest, &next->key)) return false;
    uint64_t type = next->key & 7, length = type == FIXED64 ? 8 : 4;
    if (type == VARINT) return get_varint(rest, &next->number);
    if (type == BYTES && !get_varint(rest, &length)) return false;
    if (length > (uint64_t)(rest->end - rest->at)) return false;
    next->bytes = (span){rest->at, rest->at + length};
    rest->at += length;
    return true;
}

/* All zeros if it is absent. */
static field find_field(span message, uint64_t key) {
    for (field next; get_field(&message, &next);)
        if (next.key == key) return next;
    return (field){0};
}

static void visit_tags(span summary, rl_tag_visitor visit, void *context) {
    for (field value; get_field(&summary, &value);) {
        span tag =
            value.key == SUMMARY_VALUE ? find_field(value.bytes, VALUE_TAG).bytes : (span){0};
        if (tag.at) visit(context, (const char *)tag.at, (size_t)(tag.end - tag.at));
    }
}

int64_t rl_scan_events(FILE *stream, int64_t last_step, rl_tag_visitor visit, void *context) {
    for (;;) {
        int64_t sound = ftello(stream);
        size_t bytes = 0;
        unsigned char *data = rl_get_record(stream, &bytes);
        if (!data) return sound;
        span message = {data, data + bytes}, summary = find_field(message, EVENT_SUMMARY).bytes;
        int64_t step = (int64_t)find_field(message, EVENT_STEP).number;
        bool beyond = summary.at && step > last_step;
        if (summary.at && step == last_step) visit_tags(summary, visit, context);
        free(data);
        if (beyond) return sound;
    }
}
