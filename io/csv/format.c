/* A table of numbers as one tensor, and as an archive that holds it. */
#include "autograd/tensor.h"
#include "base/options.h"
#include "io/csv.h"

#include <string.h>

static reel_tensor read_table(const rl_file *file, reel_csv_options options) {
    if (options.dtype == REEL_AUTO) options.dtype = REEL_F64;
    rl_csv_contents contents = {0};
    rl_csv_read(file, &options, &contents);
    rl_names_free(&contents.classes);
    return reel_ok() ? contents.x : rl_invalid;
}

reel_tensor reel_read_csv_with(const char *path, const reel_csv_options *options) {
    RL_READ_OPTIONS(reel_csv_options, chosen, REEL_NO_DEFAULTS_, options);
    if (!RL_REQUIRE(!chosen.y, REEL_ERROR_ARGUMENT,
                    "reel_read_csv gives one tensor: for y, use reel_dataset_csv"))
        return rl_invalid;
    reel_scope scope = rl_scope_enter_plain(rl_cpu());
    rl_file file;
    reel_tensor table = rl_file_open_regular(&file, path) ? read_table(&file, chosen) : rl_invalid;
    rl_file_close(&file);
    return rl_scope_leave_returning(scope, table);
}

RL_DEFINE_DEFAULTS(reel_csv_defaults, reel_csv_options, REEL_NO_DEFAULTS_)

/* Text has no index of its rows, so opening reads all of it. */
typedef struct held_table {
    rl_tensor *tensor;
    const double *values;
} held_table;

static void open_csv(rl_archive *archive) {
    reel_tensor table = read_table(&archive->file, (reel_csv_options){0});
    held_table *held = archive->reader = reel_ok() ? rl_calloc(1, sizeof *held) : NULL;
    if (!held) return;
    *held = (held_table){rl_hold(rl_tensor_use(table)), rl_read(table).data};
    rl_archive_add(archive, (rl_archive_entry){"value", reel_shape_of(table), REEL_F64});
}

static void read_csv(rl_archive *archive, const rl_archive_entry *entry, rl_rows rows, void *data) {
    const held_table *held = archive->reader;
    int64_t width = entry->shape.dim[1];
    for (int64_t i = 0; i < rows.count; i++)
        memcpy((double *)data + i * width, held->values + rl_row_at(rows, i) * width,
               (size_t)width * sizeof(double));
}

static void close_csv(rl_archive *archive) {
    held_table *held = archive->reader;
    if (held) rl_drop(held->tensor);
    free(held);
}

const rl_file_format rl_csv_format = {
    .name = "csv",
    .extensions = ".csv .tsv ",
    .open = open_csv,
    .read = read_csv,
    .close = close_csv,
};
