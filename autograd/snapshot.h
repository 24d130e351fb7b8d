/* Going back: a copy of some objects' state in memory, to be restored any number of times. */
#ifndef RL_AUTOGRAD_SNAPSHOT_H
#define RL_AUTOGRAD_SNAPSHOT_H

#include "autograd/object.h"

typedef struct rl_snapshot rl_snapshot;

/* An empty one in the current scope; NULL after a failure, which the other two accept. */
rl_snapshot *rl_snapshot_new(void);
/* Adds all that an object lists as its state, and holds the object. A tensor is copied only when
 * something is about to write to it, so weights that stay as they are cost nothing. */
void rl_snapshot_add(rl_snapshot *self, reel_object object);
/* Puts back whatever has changed. It works while an error stands, and leaves that standing. */
void rl_snapshot_restore(rl_snapshot *self);

#endif
