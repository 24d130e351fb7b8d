/* Finding the first NaN or infinity. The checks run inside an observer. */
#ifndef RL_AUTOGRAD_ANOMALY_ANOMALY_H
#define RL_AUTOGRAD_ANOMALY_ANOMALY_H

#include "autograd/observer.h"

/* "+inf at [1, 3] of f16[4, 8]", for the first element that `bad`, of x's shape, marks. */
typedef struct rl_spot {
    char text[400];
    bool found;
    double value;
    int64_t index; /* in row-major order */
} rl_spot;
rl_spot rl_first_marked(reel_tensor x, reel_tensor bad);
/* The first NaN, or else the first infinity. */
rl_spot rl_first_bad(reel_tensor x);

/* "input 1, the parameter 'weight',", for an input that `source` made. */
typedef struct rl_input_name {
    char text[300];
} rl_input_name;
rl_input_name rl_name_input(const rl_op_event *event, int input, reel_tensor x, rl_edge source);

/* What is wrong with an op or a rule that has just run, for the caller to free; NULL if nothing. */
char *rl_forward_anomaly(const rl_op_event *event);
char *rl_backward_anomaly(const rl_op_event *event);

/* As reel_detect_anomalies(true), but the first anomaly is no error: its message goes to `*found`,
 * which is NULL until then. Both last until the current scope closes. */
void rl_note_anomaly(char **found);

/* Gives a new thread what REEL_ANOMALY asks for. It cannot fail. */
void rl_start_detecting(rl_settings *settings);

#endif
