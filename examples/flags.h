/* The command line that the training examples share. */
#ifndef EXAMPLES_FLAGS_H
#define EXAMPLES_FLAGS_H

#include <reel/reel.h>

/* A flag of one example. It sets the variable that it points to, which holds its default. */
typedef struct own_flag {
    const char *name, *help;
    int64_t *integer, least; /* below 2^31 */
    double *real;            /* finite, and not negative */
    const char **text;       /* not empty */
    bool *on;
    bool required; /* of a text */
} own_flag;

enum { MOST_OWN_FLAGS = 24 };

/* What differs from one example to the next. */
typedef struct usage {
    const char *summary;   /* the first line of --help */
    const char *data_help; /* what --data names */
    const char *data;      /* the default of --data; NULL if it must be given */
    int64_t batch;
    own_flag own_flags[MOST_OWN_FLAGS];
    bool data_is_optional; /* without it the example does not train */
} usage;

typedef struct flags {
    const char *program, *device, *precision; /* by name: what "auto" means depends on the rank */
    bool master_weights;
    int64_t seed, batch;
    const char *data;
    const char *checkpoint, *log, *tensorboard; /* NULL when not given */
    int64_t save_every, validate_every, rollbacks, log_every, stop_after;
    double save_minutes, time_budget, watchdog; /* 0 when not given, as are the first three above */
    bool dry_run, shard_optimizer, bf16_transfer;
    double timeout;
} flags;

/* Ends the process after --help, with status 0, or after saying what is wrong, with status 2. */
flags flags_parse(int argc, char **argv, const usage *example);

/* Ends the process in the same way, once the example has said what is wrong. */
_Noreturn void flags_refuse(const char *program);

#endif
