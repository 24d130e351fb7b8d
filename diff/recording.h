/* A recording is a file of traces, one for each step, as docs/recordings.md lays it out. Reading
 * holds one step's list at a time, and only the values that are asked for. */
#ifndef RL_DIFF_RECORDING_H
#define RL_DIFF_RECORDING_H

#include "diff/trace.h"
#include "io/hdf5.h"

enum { RL_RECORDING_VERSION = 1 };

typedef struct rl_recording {
    rl_object object;
    char *path;
    int64_t steps;
    int rank, ranks; /* 0 and 1 for a process that ran alone */
    rl_file file;
    rl_hdf5 *hdf5;
} rl_recording;

/* Whether the file is HDF5 with a recording's mark, of any version. A file that cannot be opened
 * is an error. A checkpoint is not looked into. */
bool rl_is_recording(const char *path);

/* The current scope holds these results, which are NULL on failure. A trace holds its recording. */
rl_recording *rl_recording_open(const char *path);
rl_trace *rl_recording_trace(rl_recording *recording, int64_t step);

#endif
