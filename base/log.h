/* Messages, for the user's logger or for standard error. */
#ifndef RL_BASE_LOG_H
#define RL_BASE_LOG_H

#include <reel/error.h>

/* Among other ranks, an error names its rank, and only rank 0 logs anything else. */
void rl_log(reel_log_level level, const char *format, ...) REEL_PRINTF(2, 3);

#endif
