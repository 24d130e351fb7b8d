/* The telemetry object. */
#ifndef RL_TRAIN_TELEMETRY_TELEMETRY_H
#define RL_TRAIN_TELEMETRY_TELEMETRY_H

#include "autograd/object.h"
#include "train/telemetry/bar.h"
#include "train/telemetry/interval.h"
#include "train/telemetry/log.h"

typedef struct rl_telemetry {
    rl_object object;
    reel_telemetry_options options; /* but for the paths, which the logs have */
    /* A checkpoint holds these. */
    int64_t step, line_step, loss_step; /* now; of the last line; of the last that had a loss */
    int64_t has_begun;                  /* so even at step 0 the logs are this run's own */
    double loss;
    rl_interval interval;

    int64_t known_step; /* where the logs stand; `step` differs at first, and after a load */
    double listed;      /* by the clock: when it was made, or last saved or loaded */
    double samples_per_second;
    rl_run_log logs[2];
    rl_bar bar;
} rl_telemetry;

/* Closes the interval, which all ranks do together, and writes its figures. */
void rl_write_figures(rl_telemetry *self);
/* Checks the caller's values, and writes them. */
void rl_write_named_values(rl_telemetry *self, const reel_named_value *values, int count);
double rl_seconds_since_1970(void);

#endif
