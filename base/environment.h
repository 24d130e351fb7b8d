/* Switches in the environment. */
#ifndef RL_BASE_ENVIRONMENT_H
#define RL_BASE_ENVIRONMENT_H

#include <stdbool.h>
#include <stdlib.h>
#include <string.h>

static inline bool rl_env_is(const char *name, const char *value) {
    const char *found = getenv(name);
    return found && strcmp(found, value) == 0;
}

#endif
