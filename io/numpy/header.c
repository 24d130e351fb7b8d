/* A .npy header, such as {'descr': '<f4', 'fortran_order': False, 'shape': (2, 3), } */
#include "base/shape.h"
#include "io/numpy/numpy.h"
#include "io/printable.h"

#include <inttypes.h>
#include <reel/tensor.h>
#include <string.h>

enum { MARK_BYTES = 6, VERSION_1_START = 10, MAX_TEXT_BYTES = 1 << 16, ALIGNMENT = 64 };

typedef struct parser {
    const char *at; /* a zero follows the text */
    const char *subject;
    rl_archive_entry entry;
    rl_raw_array array;
} parser;

static bool accept(parser *self, const char *token) {
    self->at += strspn(self->at, " \t\r\n");
    bool found = strncmp(self->at, token, strlen(token)) == 0;
    if (found) self->at += strlen(token);
    return found;
}

/* A string that is too long for `text` is cut short. */
static bool parse_string(parser *self, char *text, size_t size) {
    if (!accept(self, "'") && !accept(self, "\"")) return false;
    const char *start = self->at, quote = start[-1];
    while (*self->at && *self->at != quote) self->at += *self->at == '\\' && self->at[1] ? 2 : 1;
    snprintf(text, size, "%.*s", (int)(self->at - start), start);
    return *self->at && *self->at++;
}

/* After its opening bracket. */
static bool skip_list(parser *self) {
    for (int depth = 1; depth > 0;) {
        if (parse_string(self, NULL, 0)) continue;
        if (!*self->at) return false;
        depth += (*self->at == '[') - (*self->at == ']');
        self->at++;
    }
    return true;
}

/* A code is a letter for the kind, and the size in bytes. */
static const rl_element_type *type_of_code(const char *code) {
    if (strcmp(code, "b1") == 0) return rl_element_type_named("bool");
    if (!code[0] || !strchr("fiu", code[0]) || code[1] < '1' || code[1] > '8' || code[2])
        return NULL;
    char name[8];
    snprintf(name, sizeof name, "%c%d", code[0], 8 * (code[1] - '0'));
    return rl_element_type_named(name);
}

static bool parse_type(parser *self) {
    char descr[16] = "";
    const char *name = "structured records";
    if (accept(self, "[") ? !skip_list(self) : !parse_string(self, descr, sizeof descr))
        return false;
    if (*descr) {
        const char *code = descr + (strchr("<>|=", *descr) != NULL);
        self->array.type = type_of_code(code);
        self->array.big_endian = *descr == '>';
        name = self->array.type ? self->array.type->name : *code == 'O' ? "Python objects" : descr;
    }
    self->entry.dtype = self->array.type ? self->array.type->dtype : REEL_AUTO;
    reel_printable(name, self->entry.stored_type, sizeof self->entry.stored_type);
    return true;
}

static bool parse_order(parser *self) {
    self->array.column_major = accept(self, "True");
    return self->array.column_major || accept(self, "False");
}

static bool parse_shape(parser *self) {
    reel_shape *shape = &self->entry.shape;
    if (!accept(self, "(")) return false;
    while (!accept(self, ")")) {
        if (*self->at < '0' || *self->at > '9' ||
            !RL_REQUIRE(shape->rank < REEL_MAX_RANK, REEL_ERROR_FORMAT,
                        "%s has more than the limit of %d axes", self->subject, REEL_MAX_RANK))
            return false;
        char *end;
        shape->dim[shape->rank++] = strtoll(self->at, &end, 10);
        self->at = end + (*end == 'L'); /* as Python 2 wrote it */
        if (!accept(self, ",")) return accept(self, ")");
    }
    return true;
}

/* Each key comes once, in any order. */
static bool parse_dictionary(parser *self) {
    static const char *const keys[] = {"descr", "fortran_order", "shape"};
    static bool (*const parse_value[])(parser *) = {parse_type, parse_order, parse_shape};
    bool seen[RL_COUNT(keys)] = {false};
    for (int member = 0; member < RL_COUNT(keys); member++) {
        char key[16];
        if (!accept(self, member ? "," : "{") || !parse_string(self, key, sizeof key)) return false;
        int i = 0;
        while (i < RL_COUNT(keys) && (seen[i] || strcmp(key, keys[i]) != 0)) i++;
        if (i == RL_COUNT(keys) || !accept(self, ":") || !parse_value[i](self)) return false;
        seen[i] = true;
    }
    accept(self, ",");
    return accept(self, "}") && accept(self, "");
}

/* Version 1 has two bytes for the text's length, and versions 2 and 3 have four. */
static bool read_text_length(parser *self, rl_fetch fetch, void *source, int64_t length,
                             uint32_t *text_bytes) {
    unsigned char start[MARK_BYTES + 2] = {0};
    if (length >= VERSION_1_START + 2) fetch(source, 0, start, sizeof start);
    int version = start[MARK_BYTES], width = version == 1 ? 2 : 4;
    self->array.offset = (int64_t)sizeof start + width;
    return RL_REQUIRE(memcmp(start, RL_NPY_MARK, MARK_BYTES) == 0, REEL_ERROR_FORMAT,
                      "%s does not begin as a .npy file does", self->subject) &&
           RL_REQUIRE(version >= 1 && version <= 3, REEL_ERROR_FORMAT,
                      "%s is a .npy of version %d, and Reel reads 1 to 3", self->subject,
                      version) &&
           fetch(source, sizeof start, text_bytes, (size_t)width) &&
           RL_REQUIRE(*text_bytes <= MAX_TEXT_BYTES, REEL_ERROR_FORMAT,
                      "%s claims a header of %" PRIu32 " bytes, over the limit of %d",
                      self->subject, *text_bytes, MAX_TEXT_BYTES) &&
           RL_REQUIRE(self->array.offset + *text_bytes <= length, REEL_ERROR_FORMAT,
                      "%s is truncated: it ends inside its header", self->subject);
}

static bool read_header(parser *self, rl_fetch fetch, void *source, int64_t length) {
    uint32_t bytes = 0;
    if (!read_text_length(self, fetch, source, length, &bytes)) return false;
    char *text = rl_calloc((size_t)bytes + 1, 1);
    self->at = text;
    if (text && fetch(source, self->array.offset, text, bytes) &&
        !(parse_dictionary(self) && self->at == text + bytes))
        reel_fail(REEL_ERROR_FORMAT, "%s has a damaged header, at byte %td of %s", self->subject,
                  self->at - text, RL_PRINTABLE(text));
    self->array.offset += bytes;
    free(text);
    return reel_ok();
}

rl_raw_array rl_add_npy(rl_archive *archive, const char *name, int64_t place, rl_fetch fetch,
                        void *source, int64_t length) {
    char *subject = archive->format == &rl_npy_format
                        ? rl_format("%s", archive->path)
                        : rl_format("%s in %s", RL_PRINTABLE(name), archive->path);
    parser self = {.subject = subject, .entry = {.name = (char *)name, .place = place}};
    if (subject && read_header(&self, fetch, source, length) &&
        rl_archive_add(archive, self.entry) && self.array.type) {
        int64_t needed = rl_numel(&self.entry.shape) * (int64_t)self.array.type->bytes;
        int64_t present = length - self.array.offset;
        if (present != needed)
            reel_fail(REEL_ERROR_FORMAT,
                      "%s %s: %s %s needs %" PRId64 " bytes of data, and it has %" PRId64, subject,
                      present < needed ? "is truncated" : "has trailing bytes",
                      self.entry.stored_type, RL_SHAPE_TEXT(self.entry.shape), needed, present);
    }
    free(subject);
    return self.array;
}

rl_npy_header rl_npy_header_for(const rl_named_tensor *named) {
    rl_npy_header header = {RL_NPY_MARK "\1", .dtype = named->dtype};
    if (header.dtype == REEL_BF16) {
        header.dtype = REEL_F32;
        if (reel_dtype_of(named->tensor) != REEL_BF16)
            reel_fail(REEL_ERROR_DTYPE,
                      "cannot convert %s to bf16 for NumPy, which has no such type",
                      RL_PRINTABLE(named->name));
    }
    reel_shape shape = reel_shape_of(named->tensor);
    rl_shape_string sizes = rl_shape_format(&shape); /* in square brackets */
    size_t size = reel_dtype_size(header.dtype);
    char *text = header.text + VERSION_1_START;
    int length = snprintf(text, sizeof header.text - VERSION_1_START,
                          "{'descr': '%c%c%zu', 'fortran_order': False, 'shape': (%.*s%s), }",
                          size == 1 ? '|' : '<', *reel_dtype_name(header.dtype), size,
                          (int)strlen(sizes.text) - 2, sizes.text + 1, shape.rank == 1 ? "," : "");
    header.bytes = (size_t)rl_round_up(VERSION_1_START + length + 1, ALIGNMENT);
    uint16_t padded = (uint16_t)(header.bytes - VERSION_1_START);
    memset(text + length, ' ', (size_t)(padded - length));
    text[padded - 1] = '\n';
    memcpy(text - sizeof padded, &padded, sizeof padded);
    return header;
}
