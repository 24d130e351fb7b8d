#include "io/numpy/zip_file.h"

#include "io/archive.h"
#include "io/printable.h"

#include <string.h>

zip_int64_t rl_zip_describe_error(void *data, zip_uint64_t bytes) {
    return zip_error_to_data(&(zip_error_t){.zip_err = ZIP_ER_INCONS}, data, bytes);
}

static bool require_small_directory(const rl_zip *zip, bool is_small) {
    return RL_REQUIRE(is_small, REEL_ERROR_FORMAT,
                      "%s has a zip directory of more than the limit of %d bytes", zip->file->path,
                      RL_MAX_HEADER_BYTES);
}

static zip_int64_t read_some(rl_zip *zip, void *data, zip_uint64_t wanted) {
    int64_t bytes = (int64_t)RL_MIN(wanted, (zip_uint64_t)(zip->length - zip->position));
    if (!require_small_directory(zip, bytes <= zip->allowance) ||
        !rl_check_io(rl_file_read(zip->file, zip->position, data, (size_t)bytes), "read",
                     zip->file->path))
        return -1;
    zip->allowance -= bytes;
    zip->position += bytes;
    return bytes;
}

static zip_int64_t write_some(rl_zip *zip, const void *data, zip_uint64_t bytes) {
    if (!rl_check_io(rl_file_write(zip->file, zip->position, data, bytes), "write",
                     zip->file->path))
        return -1;
    zip->position += (int64_t)bytes;
    zip->length = RL_MAX(zip->length, zip->position);
    return (zip_int64_t)bytes;
}

static zip_int64_t seek(rl_zip *zip, void *data, zip_uint64_t bytes) {
    zip_int64_t position = zip_source_seek_compute_offset(
        (zip_uint64_t)zip->position, (zip_uint64_t)zip->length, data, bytes, NULL);
    if (position < 0) return -1;
    zip->position = position;
    return 0;
}

static zip_int64_t serve(void *context, void *data, zip_uint64_t bytes, zip_source_cmd_t command) {
    rl_zip *zip = context;
    switch (command) {
    case ZIP_SOURCE_SUPPORTS: return ZIP_SOURCE_SUPPORTS_WRITABLE;
    case ZIP_SOURCE_STAT:
        ((zip_stat_t *)data)->size = (zip_uint64_t)zip->length;
        ((zip_stat_t *)data)->valid |= ZIP_STAT_SIZE;
        return sizeof(zip_stat_t);
    case ZIP_SOURCE_READ: return read_some(zip, data, bytes);
    case ZIP_SOURCE_WRITE: return write_some(zip, data, bytes);
    case ZIP_SOURCE_SEEK:
    case ZIP_SOURCE_SEEK_WRITE: return seek(zip, data, bytes);
    case ZIP_SOURCE_TELL:
    case ZIP_SOURCE_TELL_WRITE: return zip->position;
    case ZIP_SOURCE_ERROR: return rl_zip_describe_error(data, bytes);
    default: return 0; /* opening, closing and committing are the business of the file's owner */
    }
}

void rl_zip_fail(const rl_zip *zip, const char *member, zip_error_t *error) {
    if (zip_error_code_zip(error) == ZIP_ER_MEMORY)
        reel_fail(REEL_ERROR_MEMORY, "out of host memory for %s", zip->file->path);
    else if (member)
        reel_fail(REEL_ERROR_FORMAT, "cannot read %s in %s: %s", RL_PRINTABLE(member),
                  zip->file->path, zip_error_strerror(error));
    else
        reel_fail(REEL_ERROR_FORMAT, "%s is truncated, damaged or no zip archive: %s",
                  zip->file->path, zip_error_strerror(error));
}

/* libzip spends seconds and hundreds of megabytes on a huge directory before it tells its size. So
 * look first at the zip64 end record, which two more records and a comment follow. */
static bool check_directory(const rl_zip *zip) {
    enum { CLAIM_AT = 32, LOCATOR_AT = 56, END_AT = 76, RECORDS = 98, MAX_COMMENT = 0xFFFF };
    char tail[RECORDS + MAX_COMMENT];
    int64_t bytes = RL_MIN(zip->length, (int64_t)sizeof tail);
    if (!rl_check_io(rl_file_read(zip->file, zip->length - bytes, tail, (size_t)bytes), "read",
                     zip->file->path))
        return false;
    struct {
        uint64_t members, bytes;
    } claim = {0};
    for (int64_t at = bytes - RECORDS; at >= 0 && claim.members == 0; at--)
        if (memcmp(tail + at, "PK\6\6", 4) == 0 &&
            memcmp(tail + at + LOCATOR_AT, "PK\6\7", 4) == 0 &&
            memcmp(tail + at + END_AT, "PK\5\6", 4) == 0)
            memcpy(&claim, tail + at + CLAIM_AT, sizeof claim);
    return RL_REQUIRE(claim.members <= RL_MAX_ENTRIES, REEL_ERROR_FORMAT,
                      "%s has more than the limit of %d members", zip->file->path,
                      RL_MAX_ENTRIES) &&
           require_small_directory(zip, claim.bytes <= RL_MAX_HEADER_BYTES);
}

bool rl_zip_open(rl_zip *zip, const rl_file *file) {
    *zip = (rl_zip){.file = file, .allowance = RL_MAX_HEADER_BYTES};
    if (!rl_check_io(rl_file_length(file, &zip->length), "read", file->path) ||
        !check_directory(zip))
        return false;
    zip_error_t error;
    zip_error_init(&error);
    zip_source_t *source = zip_source_function_create(serve, zip, &error);
    if (source) zip->handle = zip_open_from_source(source, zip->length ? 0 : ZIP_TRUNCATE, &error);
    if (!zip->handle) {
        rl_zip_fail(zip, NULL, &error);
        zip_source_free(source);
    }
    zip_error_fini(&error);
    zip->allowance = INT64_MAX;
    return reel_ok();
}
