/* A list of strings that it owns, empty when zeroed. */
#ifndef RL_BASE_NAMES_H
#define RL_BASE_NAMES_H

#include "base/heap.h"

typedef RL_LIST(char *) rl_names;

/* Appends a copy. */
bool rl_names_add(rl_names *names, const char *name);
/* Takes over `name` whatever the outcome. It may be NULL after a failure. */
bool rl_names_take(rl_names *names, char *name);
/* Leaves the list empty. */
void rl_names_free(rl_names *names);

#endif
