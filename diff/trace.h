/* A trace is what one training step of a model computed: a list of entries in the order of
 * execution, each of them one tensor. Its values are in memory, or in a recording (recording.h).
 * docs/recordings.md says what is traced, and when. */
#ifndef RL_DIFF_TRACE_H
#define RL_DIFF_TRACE_H

#include "autograd/object.h"

/* Only a run's first step has a start: the state that it began from. */
typedef enum rl_phase { RL_START, RL_FORWARD, RL_BACKWARD, RL_UPDATE, RL_PHASES } rl_phase;

typedef enum rl_role {
    RL_ROLE_INPUT,           /* forward */
    RL_ROLE_OUTPUT,          /* forward */
    RL_ROLE_OUTPUT_GRAD,     /* backward: what came back to an output from outside the call */
    RL_ROLE_INPUT_GRAD,      /* backward: what the call itself passed back to an input */
    RL_ROLE_PARAMETER_GRAD,  /* backward: one pass's, on this rank, before any clipping */
    RL_ROLE_PARAMETER,       /* start, update: a parameter */
    RL_ROLE_BUFFER,          /* start, update */
    RL_ROLE_OPTIMIZER_STATE, /* start, update */
    RL_ROLES
} rl_role;

/* Whether it passes through a call, rather than belonging to a parameter or a buffer. */
static inline bool rl_diff_is_of_call(rl_role role) { return role < RL_ROLE_PARAMETER_GRAD; }

/* As files spell them: "forward", "input_grad". */
const char *rl_phase_name(rl_phase phase);
const char *rl_role_name(rl_role role);

/* Within a step, an entry is identified by its first six members. Two correct implementations need
 * not have the same entries: one may call a submodule where the other uses its weights (PyTorch's
 * `out_proj`), or pass a mask where the other has an option. */
typedef struct rl_trace_entry {
    rl_phase phase;
    rl_role role;
    const char *module; /* a path such as "blocks.0.fc"; "" for the model itself */
    /* Which input or output, as "0"; which of the module's own tensors, as "weight"; or which state
     * of which, as "weight.exp_avg". */
    const char *name;
    int call; /* how often the module was called earlier in the step; 0 for its own tensors */
    int pass; /* how often this gradient was computed earlier in the step */

    const char *kind; /* of the module, such as "Linear"; it may differ between frameworks */
    reel_shape shape;
    reel_dtype dtype;  /* that it was computed in; the stored values may be wider */
    double loss_scale; /* that a gradient was computed under, and is stored free of; else 1 */

    reel_tensor value;   /* if the trace is in memory: on the CPU */
    const char *dataset; /* otherwise */

    bool in_eval; /* of an input of the model itself: it was called in eval mode */
} rl_trace_entry;

typedef struct rl_trace {
    rl_object object;
    int64_t step; /* from 0 */
    bool skipped; /* a gradient overflowed, so the update changed nothing */
    /* The narrowest format that autocast ran products in, or REEL_AUTO. An f32 entry that comes
     * after such a product has its rounding errors. */
    reel_dtype precision;
    RL_LIST(rl_trace_entry) entries;
    struct rl_recording *source; /* NULL if the values are in memory */
    /* Of the entries, by identity. */
    int *slots;
    int slot_count;
} rl_trace;

/* An empty trace that the current scope holds, or NULL. */
rl_trace *rl_trace_new(int64_t step);
/* Copies the entry's texts and holds its value. An identity that is taken is an error. */
bool rl_trace_add(rl_trace *trace, const rl_trace_entry *entry);
/* The entry with the identity of `key`, or NULL. It is valid until the next is added. */
const rl_trace_entry *rl_trace_find(const rl_trace *trace, const rl_trace_entry *key);
/* The entry's values on the CPU, not to be written to. The current scope holds them. */
reel_tensor rl_trace_value(const rl_trace *trace, const rl_trace_entry *entry);

/* The path that rules and patterns see: the module's for what a call takes and gives, and otherwise
 * the tensor's, since a rule may move that to another module. Release with free. */
char *rl_trace_path_of(const rl_trace_entry *entry);
/* "exp_avg" for the optimizer's "weight.exp_avg"; otherwise "". */
const char *rl_trace_state_of(const rl_trace_entry *entry);
/* The entry as it would be at another such path. Call rl_trace_key_free whatever the outcome. */
bool rl_trace_key_at(const rl_trace_entry *entry, const char *path, rl_trace_entry *key);
void rl_trace_key_free(const rl_trace_entry *key);

/* The module whose own code made the entry's values, as the length of a prefix of entry->module.
 * That is the module itself, except that an input or an output's gradient comes from its caller:
 * the nearest module above it that has outputs in the trace. -1 for what comes from outside the
 * model, which is the data and the loss. */
int rl_trace_author(const rl_trace *trace, const rl_trace_entry *entry);

#endif
