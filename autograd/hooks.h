/* A list of callbacks, which may be added and removed while it is being walked. */
#ifndef RL_AUTOGRAD_HOOKS_H
#define RL_AUTOGRAD_HOOKS_H

#include "base/heap.h"

typedef struct rl_hook {
    int64_t id;
    int event; /* the owner's own numbering */
    void (*function)(void);
    void *context;
} rl_hook;

typedef RL_LIST(rl_hook) rl_hooks;

/* Returns the hook's id, or 0 on failure. */
int64_t rl_hooks_add(rl_hooks *hooks, int event, void (*function)(void), void *context);
void rl_hooks_remove(rl_hooks *hooks, int64_t id);
/* Moves `hook`, which starts zeroed, to the next one for this event. False at the end, or if an
 * error stands. */
bool rl_hooks_next(const rl_hooks *hooks, int event, rl_hook *hook);

#endif
