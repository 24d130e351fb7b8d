/* What may be drawn on a stream. */
#ifndef RL_BASE_TERMINAL_H
#define RL_BASE_TERMINAL_H

#include "base/environment.h"

#include <unistd.h>

static inline bool rl_is_terminal(int descriptor) {
    return isatty(descriptor) && !rl_env_is("TERM", "dumb");
}

static inline bool rl_wants_colour(int descriptor) {
    const char *refusal = getenv("NO_COLOR");
    return !(refusal && *refusal) && rl_is_terminal(descriptor);
}

#endif
