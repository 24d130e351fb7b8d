/* The module object, as the files of this folder see it. */
#ifndef RL_NN_MODULE_H
#define RL_NN_MODULE_H

#include "autograd/hooks.h"
#include "autograd/tensor.h"

#include <reel/module.h>
#include <stdalign.h>

typedef enum rl_member_kind { RL_CHILD, RL_PARAMETER, RL_BUFFER } rl_member_kind;

typedef struct rl_member {
    char *name;
    rl_member_kind kind;
    rl_object *object;
    int64_t packed_columns; /* of the matrix that a quantized weight stands for; else 0 */
} rl_member;

typedef enum rl_module_event {
    RL_AFTER_FORWARD,
    RL_AFTER_BACKWARD,
    /* The library's own, outside all other hooks. They may replace inputs and outputs. */
    RL_ON_ENTRY,
    RL_ON_EXIT,
} rl_module_event;

typedef struct rl_projection rl_projection; /* in projection.h */

typedef struct rl_module {
    rl_object object;
    char *kind;
    char *name; /* in its first parent, for messages; NULL until it has one */
    reel_module_options options;
    bool training, recomputes;
    atomic_bool checked_as_stray; /* it has run inside another module, while it had no parent */
    RL_LIST(rl_member) members;
    rl_hooks hooks;
    rl_projection *projections; /* in `self`: its products that can be quantized and adapted */
    int projection_count;

    /* What lets a Sequential run a layer and the ReLU after it as one op, with the same bits. */
    reel_tensor (*forward_with_relu)(void *self, reel_tensor x);
    bool is_relu;

    alignas(max_align_t) char self[]; /* the copy of the user's struct */
} rl_module;

extern const rl_class rl_module_class;

static inline rl_module *rl_module_use(reel_module module) {
    return rl_use(module, &rl_module_class);
}

/* That of its first parameter, or else of its first buffer, such as a quantized weight. `otherwise`
 * if it has neither, or is NULL. */
reel_device rl_module_device(reel_module module, reel_device otherwise);

/* Lets go of the member with this handle, if there is one. It works while an error stands. */
void rl_remove_member(rl_module *module, reel_object handle);

/* reel_forward, through the module's forward_with_relu. */
reel_tensor rl_forward_with_relu(rl_module *module, reel_tensor x);

#endif
