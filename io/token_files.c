#include "io/token_files.h"

#include "io/numpy/numpy.h"
#include "io/printable.h"

#include <errno.h>
#include <fcntl.h>
#include <inttypes.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

void rl_token_reader_close(rl_token_reader *reader) {
    if (reader->current) rl_file_close(&reader->file);
    reader->current = NULL;
}

static bool open_file(rl_token_reader *reader, const rl_token_file *file, int64_t *length) {
    rl_token_reader_close(reader);
    const char *shown = reel_printable(file->path, reader->shown, sizeof reader->shown);
    struct stat info = {0};
    reader->current = file;
    reader->file = (rl_file){open(file->path, O_RDONLY | O_CLOEXEC | O_NONBLOCK), shown};
    bool opened = reader->file.descriptor >= 0 && fstat(reader->file.descriptor, &info) == 0;
    *length = info.st_size;
    return rl_check_io(opened ? 0 : errno, "open", shown) &&
           RL_REQUIRE(S_ISREG(info.st_mode), REEL_ERROR_IO,
                      "cannot open %s: it is not a regular file", shown);
}

/* llm.c's header is 256 i32s: a magic number, a version, the count of tokens, and zeros. This
 * returns that count, or -1 for another kind of file. */
static int64_t read_llmc_header(const rl_file *file, rl_raw_array *array) {
    enum { GPT_2 = 20240520, LLAMA_3 = 20240801 };
    uint32_t header[256];
    if (rl_file_read(file, 0, header, sizeof header) != 0 ||
        (header[0] != GPT_2 && header[0] != LLAMA_3))
        return -1;
    if (!array->type) array->type = rl_element_type_named(header[0] == GPT_2 ? "u16" : "u32");
    array->offset = sizeof header;
    return header[2];
}

static bool is_token_type(const rl_element_type *type) {
    return type && !reel_dtype_is_float(type->dtype) && type->dtype != REEL_BOOL;
}

static void read_npy_header(rl_token_file *self, const rl_file *file) {
    rl_archive listing = {.path = (char *)file->path};
    self->array = rl_add_npy(&listing, "value", 0, rl_fetch_from_file, (void *)file, self->length);
    const rl_archive_entry *entry = listing.entries.items;
    if (entry && listing.entries.count == 1) {
        bool in_order = !self->array.column_major || entry->shape.rank < 2;
        RL_REQUIRE(is_token_type(self->array.type) && in_order, REEL_ERROR_FORMAT,
                   "tokens are integers in row-major order, but %s holds %s%s", file->path,
                   RL_PRINTABLE(entry->stored_type), in_order ? "" : " in Fortran's order");
        free(entry->name);
    }
    free(listing.entries.items);
}

static void describe(rl_token_file *self, const rl_file *file) {
    int64_t claimed = -1;
    if (rl_npy_format.recognise(file))
        read_npy_header(self, file);
    else if (self->array.offset == 0)
        claimed = read_llmc_header(file, &self->array);
    if (!RL_REQUIRE(self->array.type, REEL_ERROR_ARGUMENT,
                    "%s does not say how wide its tokens are: give .type, such as \"u16\"",
                    file->path))
        return;
    const rl_element_type *type = self->array.type;
    int64_t bytes = self->length - self->array.offset;
    self->count = bytes / (int64_t)type->bytes;
    if (bytes < 0 || bytes % (int64_t)type->bytes != 0)
        reel_fail(REEL_ERROR_FORMAT,
                  "%s has %" PRId64 " bytes, which is not a header of %" PRId64
                  " and whole %s tokens",
                  file->path, self->length, self->array.offset, type->name);
    else if (claimed >= 0 && claimed != self->count)
        reel_fail(REEL_ERROR_FORMAT, "%s holds %" PRId64 " %s tokens, but its header says %" PRId64,
                  file->path, self->count, type->name, claimed);
}

static void make_absolute(rl_token_file *self, const char *shown) {
    char *absolute = realpath(self->path, NULL);
    rl_check_io(absolute ? 0 : errno, "open", shown);
    free(self->path);
    self->path = absolute;
}

bool rl_token_files_find(rl_token_files *files, const char *pattern, const char *type,
                         int64_t skip) {
    rl_raw_array raw = {type ? rl_element_type_named(type) : NULL, skip};
    if (!rl_check_path(pattern) ||
        !RL_REQUIRE(!type || is_token_type(raw.type), REEL_ERROR_ARGUMENT,
                    "tokens need an integer type, such as \"u16\" or \"i32\", not \"%s\"", type))
        return false;
    rl_token_files_list(files, pattern);
    rl_token_reader reader = {0};
    for (int i = 0; reel_ok() && i < files->list.count; i++) {
        rl_token_file *file = &files->list.items[i];
        file->array = raw;
        if (open_file(&reader, file, &file->length)) describe(file, &reader.file);
        make_absolute(file, reader.shown);
        file->first = files->tokens;
        if (RL_REQUIRE(file->count < INT64_C(1) << 53 && file->first < INT64_C(1) << 53,
                       REEL_ERROR_FORMAT, "%s holds more than 2^53 tokens", pattern))
            files->tokens += file->count;
    }
    rl_token_reader_close(&reader);
    return reel_ok();
}

void rl_token_files_free(rl_token_files *files) {
    for (int i = 0; i < files->list.count; i++) free(files->list.items[i].path);
    free(files->list.items);
}

static int compare_with_file(const void *key, const void *element) {
    int64_t token = *(const int64_t *)key;
    const rl_token_file *file = element;
    return token < file->first ? -1 : token >= file->first + file->count;
}

static bool switch_to(rl_token_reader *reader, const rl_token_file *file) {
    int64_t length = 0;
    return reader->current == file ||
           (open_file(reader, file, &length) &&
            RL_REQUIRE(length == file->length, REEL_ERROR_IO,
                       "%s has changed since the dataset was made, from %" PRId64
                       " bytes to %" PRId64,
                       reader->shown, file->length, length));
}

/* In place, so from the last. */
static void widen(reel_dtype dtype, int64_t *tokens, int64_t count) {
    const unsigned char *bytes = (const unsigned char *)tokens;
    for (int64_t i = count; dtype == REEL_I32 && i-- > 0;) {
        int32_t token;
        memcpy(&token, bytes + i * 4, 4);
        tokens[i] = token;
    }
    for (int64_t i = count; reel_dtype_size(dtype) == 1 && i-- > 0;)
        tokens[i] = dtype == REEL_I8 ? (int8_t)bytes[i] : bytes[i];
}

void rl_read_tokens(rl_token_reader *reader, int64_t first, int64_t count, int64_t *tokens) {
    for (int64_t done = 0, part = 0; done < count; done += part) {
        int64_t next = first + done;
        const rl_token_file *file =
            bsearch(&next, reader->files->list.items, (size_t)reader->files->list.count,
                    sizeof *file, compare_with_file);
        if (!file || !switch_to(reader, file)) return;
        const rl_element_type *type = file->array.type;
        part = RL_MIN(count - done, file->first + file->count - next);
        int64_t offset = file->array.offset + (next - file->first) * (int64_t)type->bytes;
        int error = rl_file_read(&reader->file, offset, tokens + done, (size_t)part * type->bytes);
        if (!rl_check_io(error, "read", reader->shown) ||
            !RL_REQUIRE(
                rl_decode_elements(type, file->array.big_endian, tokens + done, (size_t)part),
                REEL_ERROR_FORMAT, "%s has a token too large for i64", reader->shown))
            return;
        widen(type->dtype, tokens + done, part);
    }
}
