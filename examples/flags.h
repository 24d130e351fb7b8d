/* The command line that the training examples share. */
#ifndef EXAMPLES_FLAGS_H
#define EXAMPLES_FLAGS_H

#include <reel/reel.h>

/* What differs from one example to the next. */
typedef struct usage {
    const char *summary;   /* the first line of --help */
    const char *data_help; /* what --data names */
    const char *data;      /* the defaults of --data and --batch */
    int64_t batch;
} usage;

typedef struct flags {
    reel_device device;
    reel_dtype precision; /* REEL_AUTO for the device's best */
    int64_t seed, batch;
    const char *data;
    const char *checkpoint;         /* NULL when not given */
    int64_t save_every, stop_after; /* INT64_MAX when not given */
} flags;

/* Ends the process after --help, with status 0, or after saying what is wrong, with status 2. */
flags flags_parse(int argc, char **argv, const usage *example);

#endif
