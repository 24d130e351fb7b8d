/* Observers: told before and after each op's forward and each gradient rule. While there is none,
 * an op pays for a test of one pointer. */
#ifndef RL_AUTOGRAD_OBSERVER_H
#define RL_AUTOGRAD_OBSERVER_H

#include "autograd/tape.h"

/* Where an op ran. */
struct rl_site {
    reel_object module; /* the innermost one, or NULL; not held, so it may have ended */
    char path[];        /* as in messages: "blocks.3.fc"; "" for the outermost module, or none */
};

/* The present one, for the caller to free. */
rl_site *rl_site_here(void);
/* Makes messages, and the ops that follow, name a site of the past. It may be NULL. */
void rl_site_enter(rl_frame *frame, const rl_site *site);

struct rl_op_event {
    const reel_op *op;
    const reel_op_call *call; /* `out` or `grad_in` is filled only afterwards */
    /* Never NULL. For a rule it is where the op ran, if anything observed that. */
    const rl_site *site;
    const rl_op_event *outer; /* the op or rule that called this op, or NULL */

    /* Forward only: the inputs as the caller gave them. call->in has them after autocast. */
    const reel_tensor *given;
    bool is_internal; /* called by the engine, an optimizer or the like, and not by the program */

    /* For a rule only, so `node` tells the two apart. Afterwards, where call->needs_grad, `rounded`
     * has each gradient in the shape and dtype of its tensor, and `summed` has that plus what the
     * tensor's later uses gave. */
    const rl_node *node;
    const reel_tensor *rounded, *summed;
};

/* It heads the observer's own object. Any function may be NULL. They run in a scope of their
 * own, with recording, autocast and observers off and the other settings as the op has them, and
 * may fail. Each `before` has its `after`, even when an error stands. */
typedef struct rl_observer {
    rl_object object;
    void (*before)(struct rl_observer *self, const rl_op_event *event);
    void (*after)(struct rl_observer *self, const rl_op_event *event);
    /* At the end of a function that the program called and that is made of ops (RL_COMPOSITE). */
    void (*after_composite)(struct rl_observer *self, const char *name, const reel_tensor *results,
                            int count);
} rl_observer;

struct rl_observers {
    rl_object object;
    rl_observer *newest;
    rl_observers *older;
};

/* Adds an observer until the current scope closes. The newest is told nearest to the op. */
void rl_observe(rl_observer *observer);

/* For the engine, within the op's own scope and only if there are observers. */
void rl_tell_before(rl_op_event *event);
void rl_tell_after(const rl_op_event *event);
void rl_tell_composite(const char *name, const reel_tensor *results, int count);

#endif
