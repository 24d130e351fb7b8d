/* Taps follow a thread's backward passes without being part of the graph, so they change no sum's
 * order. A pass that runs inside another, as a twin's does, is not followed. */
#ifndef RL_AUTOGRAD_TAP_H
#define RL_AUTOGRAD_TAP_H

#include "autograd/tape.h"

typedef enum rl_tap_moment {
    RL_PASS_BEGINS,
    RL_GRADIENT_SENT,  /* `gradient` is about to be added to those of `edge` */
    RL_NODE_REACHED,   /* all newer nodes have run, and edge.node is next */
    RL_LEAF_COMPLETED, /* `gradient` is this pass's for edge.node; a tap may replace it */
    RL_PASS_ENDS,      /* comes even while an error stands */
} rl_tap_moment;

typedef struct rl_tap_event {
    rl_tap_moment moment;
    rl_edge edge;
    reel_tensor gradient; /* multiplied by the settings' loss_scale */
    uint64_t sender;      /* the sequence of the node that sent it; UINT64_MAX for the caller */
} rl_tap_event;

/* It heads the tap's own object. */
typedef struct rl_tap {
    rl_object object;
    void (*hear)(struct rl_tap *self, rl_tap_event *event);
} rl_tap;

/* Taps the calling thread, until it is taken off or ends. The thread does not hold it. */
void rl_tap_add(rl_tap *tap);
void rl_tap_remove(const rl_tap *tap);

/* For the engine: whether a pass that begins now has anyone to tell, and telling them. That gives
 * the event's gradient, as they leave it. */
bool rl_is_tapped(void);
reel_tensor rl_tell_taps(rl_tap_event event);

#endif
