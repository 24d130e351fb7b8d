/* Writes a recording. The file is whole after every step, and HDF5 remembers only the open one. */
#ifndef RL_DIFF_RECORD_WRITER_H
#define RL_DIFF_RECORD_WRITER_H

#include "diff/trace.h"
#include "io/hdf5.h"

typedef struct rl_writer {
    char *path;
    rl_file file;
    rl_hdf5 *hdf5; /* while a step is open */
    int64_t steps; /* that are whole */
    int entries;   /* in the open step */
} rl_writer;

/* Replaces the file, which has the rank in its name if there are several. Call rl_writer_close
 * whatever the outcome. */
bool rl_writer_open(rl_writer *writer, const char *path);
/* Opens a step if none is. */
bool rl_writer_add(rl_writer *writer, const rl_trace_entry *entry);
bool rl_writer_end_step(rl_writer *writer, bool skipped, reel_dtype precision);
/* While an error stands, an open step is left out of the file. */
void rl_writer_close(rl_writer *writer);

#endif
