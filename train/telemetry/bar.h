/* Progress on standard error: a bar on a terminal, and a plain line now and then elsewhere. */
#ifndef RL_TRAIN_TELEMETRY_BAR_H
#define RL_TRAIN_TELEMETRY_BAR_H

#include "base/heap.h"
#include "train/telemetry/line.h"

typedef struct rl_bar_value {
    char *name;
    double value;
    int64_t step;
    bool is_new; /* since the bar was last shown */
} rl_bar_value;

typedef struct rl_progress {
    int64_t step, last_step;         /* the second is 0 if it is unknown */
    double loss, samples_per_second; /* negative if that is unknown */
    bool has_loss;
} rl_progress;

/* Off when zeroed. */
typedef struct rl_bar {
    bool is_on, is_terminal, is_coloured, is_standing;
    int64_t first_step, shown_step;
    double started, shown; /* by the clock */
    RL_LIST(rl_bar_value) values;
} rl_bar;

/* Turns it on, or after a load starts its clock again and prints no value of a later step. */
void rl_bar_start(rl_bar *bar, int64_t step, double started);
/* Whether to show it after a step, which may have ended a line. */
bool rl_bar_is_due(const rl_bar *bar, bool ended_line);
void rl_bar_show(rl_bar *bar, const rl_progress *progress);
/* The latest value of each name is shown too. */
void rl_bar_note(rl_bar *bar, const rl_line *line);
/* Shows what it has not yet, and leaves that standing. */
void rl_bar_end(rl_bar *bar, const rl_progress *progress);
void rl_bar_free(rl_bar *bar);

#endif
