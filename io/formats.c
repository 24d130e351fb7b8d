#include "io/formats.h"

#include "io/csv.h"
#include "io/numpy/numpy.h"
#include "io/paths.h"
#include "io/safetensors/safetensors.h"

#include <stdio.h>
#include <string.h>

static const rl_file_format *const formats[] = {
    &rl_npy_format,
    &rl_npz_format,
    &rl_safetensors_format,
    &rl_safetensors_index_format,
    &rl_checkpoint_format,
    &rl_hdf5_format,
    &rl_idx_format,
    &rl_csv_format,
    NULL,
};

static const rl_file_format *by_extension(const char *path, bool to_write) {
    char known[256] = "";
    for (const rl_file_format *const *format = formats; *format; format++) {
        if (to_write && !(*format)->write) continue;
        if (rl_has_extension(path, (*format)->extensions)) return *format;
        snprintf(known + strlen(known), sizeof known - strlen(known), "%s", (*format)->extensions);
    }
    reel_fail(to_write ? REEL_ERROR_ARGUMENT : REEL_ERROR_FORMAT,
              "%s is of no format that Reel %s: it knows %sfiles", path,
              to_write ? "writes" : "reads", known);
    return NULL;
}

const rl_file_format *rl_format_to_read(const rl_file *file) {
    for (const rl_file_format *const *format = formats; *format; format++)
        if ((*format)->recognise && (*format)->recognise(file)) return *format;
    return by_extension(file->path, false);
}

const rl_file_format *rl_format_to_write(const char *path) { return by_extension(path, true); }
