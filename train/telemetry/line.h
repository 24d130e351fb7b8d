/* What every sink is given: named values at a step. */
#ifndef RL_TRAIN_TELEMETRY_LINE_H
#define RL_TRAIN_TELEMETRY_LINE_H

#include <reel/train/telemetry.h>

typedef struct rl_line {
    int64_t step;
    double time;                    /* in seconds since 1970 */
    const reel_named_value *values; /* whose names are printable UTF-8 */
    int count;
} rl_line;

#endif
