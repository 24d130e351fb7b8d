/* A tracer follows one model on one thread, and hands each entry on as soon as it is computed.
 *
 * It adds nothing to the graph. A module's call is the range of the tape that it wrote, so an
 * input's gradient is what nodes within the range send to the input, and an output's is what later
 * nodes send to the output. Backward runs the newest node first, so both are whole once it has
 * passed that end of the range. */
#ifndef RL_DIFF_RECORD_TRACER_H
#define RL_DIFF_RECORD_TRACER_H

#include "autograd/tap.h"
#include "diff/record/anatomy.h"

#include <pthread.h>

typedef struct rl_tracer_client {
    /* The value may be on any device, and lasts only for the call. */
    void (*take)(void *context, const rl_trace_entry *entry);
    /* For single-step mode: the values to go on with in an entry's place, or NULL to keep it. */
    reel_tensor (*feed)(void *context, const rl_trace_entry *key);
    void *context;
    bool skips_eval; /* ignores calls while the model is in eval mode */
} rl_tracer_client;

/* An input or an output of one call, whose gradient is awaited. */
typedef struct rl_terminal {
    rl_role role; /* of the gradient */
    int part, call, index;
    int passes; /* that have reached it */
    /* The tensor's place on the tape. Only a leaf is held, so that the graph ends as it would. */
    rl_edge edge;
    uint64_t sequence;    /* of that node, which tells it from a later one at its address */
    uint64_t made;        /* the tape's sequence when the terminal was */
    uint64_t after, upto; /* the senders that count */
    bool is_passed_on;    /* the call returned a tensor that it did not make: all senders count */
    rl_tensor *sum;       /* so far in this pass */
    int older;            /* the previous terminal at the same node, or -1 */
} rl_terminal;

/* What a tracer knows of one of the anatomy's parts. */
typedef struct rl_traced_part {
    int64_t hooks[2];
    int calls;       /* in this step */
    bool recomputed; /* before single-step mode turned that off */
} rl_traced_part;

/* A call that has not returned yet. */
typedef struct rl_open_call {
    int part, call;
    uint64_t began;
    int terminal[REEL_OP_MAX_INPUTS];      /* of each input, or -1 */
    reel_tensor given[REEL_OP_MAX_INPUTS]; /* as they were before they were fed */
} rl_open_call;

typedef struct rl_tracer {
    rl_tap tap;
    rl_tracer_client client;
    rl_anatomy anatomy;
    rl_traced_part *traced; /* NULL once it has stopped */
    pthread_t thread;

    /* Of this step: */
    reel_dtype precision;
    RL_LIST(rl_open_call) open;
    RL_LIST(rl_terminal) terminals;
    rl_index_map newest_at; /* by node */
    int *passes;            /* that have reached each of the anatomy's tensors */

    /* Of this pass: */
    bool in_pass;
    int waiting;          /* the terminals from here on have been passed */
    rl_index_map leaf_of; /* the anatomy's tensor, by node */
} rl_tracer;

/* The current scope holds the result, which is NULL on failure. `names` may be NULL. */
rl_tracer *rl_tracer_new(reel_module model, rl_diff_names *names, rl_tracer_client client);
/* Hands on the state of the model and its optimizers. */
void rl_tracer_take_state(rl_tracer *tracer, rl_phase phase);
/* Counts calls and passes from 0 again, and ignores the graphs that were made so far. */
void rl_tracer_next_step(rl_tracer *tracer);
/* Leaves the model as it was. It works while an error stands, and ignores NULL. */
void rl_tracer_stop(rl_tracer *tracer);

/* The rest is for the files of the tracer. */

/* A scope in which the tracer's own ops are neither recorded, cast nor observed. */
reel_scope rl_tracer_enter(void);
/* Gives `entry` this value, free of its loss scale, and hands it on. */
void rl_tracer_emit(const rl_tracer *tracer, rl_trace_entry entry, reel_tensor value);
/* The client's values for `key`, times its loss scale, with the dtype, layout and device of `like`.
 * Where it has none of that shape, `like` itself. */
reel_tensor rl_tracer_fed(const rl_tracer *tracer, const rl_trace_entry *key, reel_tensor like);
/* The same as an op. Backward likewise feeds it the gradient of the terminal that is added next. */
reel_tensor rl_tracer_feed(rl_tracer *tracer, const rl_trace_entry *key, reel_tensor x);

/* Returns the terminal's place, or -1 if `x` needs no gradient. */
int rl_tracer_await(rl_tracer *tracer, rl_terminal terminal, reel_tensor x);
rl_trace_entry rl_terminal_entry(const rl_tracer *tracer, const rl_terminal *terminal);

/* The hooks of the modules, whose context is the tracer, and of the tape. */
void rl_tracer_enter_module(void *context, reel_module_call *call);
void rl_tracer_leave_module(void *context, reel_module_call *call);
void rl_tracer_hear(rl_tap *tap, rl_tap_event *event);

/* "0" to "7". */
const char *rl_index_name(int index);

#endif
