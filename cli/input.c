#include "input.h"

#include <string.h>
#include <strings.h>

static reel_csv_options csv = {.struct_size = sizeof csv};
static const char *header, *skip;

const flag csv_flags[] = {
    {"columns", "LIST", "CSV: only these, by name or number, as in \"age,4-7,-1\"", &csv.x},
    {"ignore", "LIST", "CSV: all columns but these", &csv.ignore},
    {"missing", "NUMBER", "CSV: what stands for a missing cell, such as 0 or nan", &csv.missing},
    {"separator", "MARK", "CSV: such as \",\", \";\" or tab", &csv.separator},
    {"decimal", "MARK", "CSV: \".\" or \",\"", &csv.decimal},
    {"header", "yes|no", "CSV: whether the first row names the columns", &header},
    {"skip", "LINES", "CSV: lines to pass over at the top", &skip},
    {"encoding", "NAME", "CSV: such as WINDOWS-1252, if it is not UTF-8", &csv.encoding},
    {0},
};

bool has_extension(const char *path, const char *extension) {
    const char *own = strrchr(path, '.');
    return own && strcasecmp(own, extension) == 0;
}

static bool is_table(const char *path) {
    for (const flag *each = csv_flags; each->name; each++)
        if (*each->value) return true;
    return has_extension(path, ".csv") || has_extension(path, ".tsv");
}

static reel_tensor read_table(const char *path, reel_dtype dtype) {
    if (dtype == REEL_F16 || dtype == REEL_BF16)
        reel_fail(REEL_ERROR_ARGUMENT, "--dtype takes f64, f32 or i64 for a table");
    csv.dtype = dtype;
    if (skip) csv.skip = parse_amount("--skip", skip, false);
    if (header) csv.header = strcmp(header, "yes") == 0 ? REEL_HEADER_YES : REEL_HEADER_NO;
    if (csv.header == REEL_HEADER_NO && header && strcmp(header, "no") != 0)
        reel_fail(REEL_ERROR_ARGUMENT, "--header takes yes or no, not \"%s\"", header);
    return reel_read_csv_with(path, &csv);
}

input open_input(const char *path, reel_dtype table_dtype) {
    if (is_table(path)) return (input){path, "csv", 1, .table = read_table(path, table_dtype)};
    reel_archive archive = reel_archive_open(path);
    return (input){path, reel_archive_format(archive), reel_archive_count(archive), archive};
}

bool is_checkpoint(const input *file) { return strcmp(file->format, "checkpoint") == 0; }

reel_entry input_entry(const input *file, int index) {
    if (file->archive) return reel_archive_at(file->archive, index);
    reel_dtype dtype = reel_dtype_of(file->table);
    return (reel_entry){"value", reel_shape_of(file->table), dtype, reel_dtype_name(dtype)};
}

reel_tensor read_input(const input *file, const char *name, int64_t first, int64_t count) {
    if (file->table)
        return count < 0 ? file->table : reel_slice(file->table, 0, first, first + count, 1);
    return count < 0 ? reel_archive_read(file->archive, name)
                     : reel_archive_read_rows(file->archive, name, first, first + count);
}

reel_dtype parse_dtype(const char *name) {
    if (!name) return REEL_AUTO;
    for (reel_dtype dtype = REEL_F64; dtype <= REEL_I64; dtype++)
        if (strcmp(name, reel_dtype_name(dtype)) == 0) return dtype;
    reel_fail(REEL_ERROR_ARGUMENT, "--dtype takes f64, f32, f16, bf16 or i64, not \"%s\"", name);
    return REEL_AUTO;
}
