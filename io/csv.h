/* A CSV file, read whole. The steps are in csv/, and csv/table.c takes them in order. */
#ifndef RL_IO_CSV_H
#define RL_IO_CSV_H

#include "base/names.h"
#include "io/archive.h"

#include <reel/data/csv.h>

typedef struct rl_csv_contents {
    reel_tensor x, y; /* on the CPU, in the current scope; y is NULL if none was chosen */
    rl_names classes; /* the caller frees them, whatever the outcome */
} rl_csv_contents;

/* `options->dtype` is not REEL_AUTO. If `contents` comes with classes, they are the only ones. */
void rl_csv_read(const rl_file *file, const reel_csv_options *options, rl_csv_contents *contents);

extern const rl_file_format rl_csv_format;

#endif
