/* Running ops, and functions that are made of several, from inside the library. */
#ifndef RL_AUTOGRAD_APPLY_H
#define RL_AUTOGRAD_APPLY_H

#include "backend/span.h"
#include "base/error.h"

#include <reel/autograd.h>

/* Runs an op and returns its first output. The others are made for the tape alone, so the caller's
 * scope does not keep them alive. */
reel_tensor rl_apply_first(const reel_op *op, const void *attrs, const reel_tensor *in, int inputs,
                           int outputs);

typedef struct rl_composite {
    rl_frame frame;
    rl_span_token span;
    reel_scope scope;
    bool is_observed; /* the outermost one, called by the program, while there are observers */
} rl_composite;

/* As `like`, for a function that makes a tensor on the default device. */
extern struct reel_tensor_handle *const rl_no_input;

/* See RL_COMPOSITE. It fails unless `like` is a tensor. The second form hands on several results.
 */
void rl_begin_composite(rl_composite *composite, const char *name, reel_tensor like);
reel_tensor rl_end_composite(rl_composite *composite, reel_tensor result);
reel_status rl_end_composite_with(rl_composite *composite, reel_tensor *results, int count);

#endif
