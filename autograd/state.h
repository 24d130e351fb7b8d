/* The reader's side of the state protocol: an object's state as a flat list. */
#ifndef RL_AUTOGRAD_STATE_H
#define RL_AUTOGRAD_STATE_H

#include "autograd/array.h"
#include "autograd/object.h"
#include "base/names.h"

typedef enum rl_entry_kind {
    RL_ENTRY_TENSOR,
    RL_ENTRY_I64,
    RL_ENTRY_F64,
    RL_ENTRY_CONSTANT,
} rl_entry_kind;

/* For an entry of which each rank holds a share: a range of the whole, in its memory order. The
 * entry's tensor has those elements, if there are any, in row-major order. */
typedef struct rl_share_of_entry {
    bool is_shared;
    rl_layout whole;
    rl_range range;
} rl_share_of_entry;

typedef struct rl_state_entry {
    char *name; /* a dotted path; "value" for a tensor that is listed by itself */
    rl_entry_kind kind;
    reel_tensor tensor;
    void *number; /* the int64_t or double to read or restore */
    int64_t constant;
    rl_share_of_entry share;
    int64_t packed_columns; /* of the matrix that a quantized weight stands for; else 0 */
    bool is_absent;         /* from the checkpoint that is being loaded; only if it is optional */
} rl_state_entry;

typedef struct rl_state {
    rl_state_entry *items;
    int count, capacity;
    rl_names optional; /* paths that end in '.' */
} rl_state;

/* Makes all entries "name.*" optional. They are tensors, and a checkpoint may lack some, which load
 * as zeros, or have others, which are passed over. */
void rl_visit_optional(reel_visitor *visitor, const char *name);
bool rl_is_optional(const rl_state *state, const char *entry_name);

/* These say more of the entry just listed. */
void rl_visit_share(reel_visitor *visitor, rl_share_of_entry share);
void rl_visit_packed(reel_visitor *visitor, int64_t columns);

/* Fails unless the object has state. */
bool rl_check_stateful(reel_object object);

/* Lists an object's state, in its own order and under distinct names. The current scope holds the
 * tensors. Call rl_state_free whatever the outcome. */
bool rl_state_collect(reel_object object, rl_state *state);
void rl_state_free(rl_state *state);

/* The same, except that a module lists a tied weight under each of its names, not only the first.
 */
bool rl_state_collect_all_names(reel_object object, rl_state *state);
bool rl_wants_all_names(const reel_visitor *visitor);

/* Fails for an entry of which each rank holds only a share. */
bool rl_check_unshared(const rl_state_entry *entry);

/* A number is stored as a tensor with no axes, made on the default device. */
reel_dtype rl_entry_dtype(const rl_state_entry *entry);
reel_tensor rl_entry_value(const rl_state_entry *entry);

/* Loading in two phases, so that it changes everything or nothing. rl_prepare_restore does all that
 * can fail: it readies `target` for a write, and returns `value` (same shape and dtype) on its
 * device. rl_restore then writes that, and allocates nothing. */
reel_tensor rl_prepare_restore(reel_tensor target, reel_tensor value);
void rl_restore(reel_tensor target, reel_tensor prepared);
/* The same for a value that is of no more use: afterwards it may only be dropped. */
reel_tensor rl_prepare_handover(reel_tensor target, reel_tensor value);
void rl_hand_over(reel_tensor target, reel_tensor prepared);

#endif
