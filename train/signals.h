/* The handlers behind reel_stop. They are the process's, so all stops that ask share them. */
#ifndef RL_TRAIN_SIGNALS_H
#define RL_TRAIN_SIGNALS_H

#include <reel/train/stop.h>

/* In pairs. The first of the one installs the handlers, and the last of the other removes them. */
void rl_catch_signals(void);
void rl_release_signals(void);

/* The weightiest signal since they were installed. */
reel_stop_reason rl_signal_caught(void);

#endif
