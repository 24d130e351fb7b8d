#ifndef RL_AUTOGRAD_APPLY_H
#define RL_AUTOGRAD_APPLY_H

#include <reel/autograd.h>

/* Runs an op and returns its first output. The others are made for the tape alone, so the caller's
 * scope does not keep them alive. */
reel_tensor rl_apply_first(const reel_op *op, const void *attrs, const reel_tensor *in, int inputs,
                           int outputs);

#endif
