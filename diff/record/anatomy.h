/* A model's modules and tensors, each once, under the first of its paths. */
#ifndef RL_DIFF_RECORD_ANATOMY_H
#define RL_DIFF_RECORD_ANATOMY_H

#include "base/index_map.h"
#include "diff/compare/names.h"
#include "diff/trace.h"
#include "nn/module.h"
#include "optim/optimizer.h"

typedef struct rl_model_part {
    rl_module *module; /* held */
    char *path;
    bool chosen;
} rl_model_part;

/* A parameter or a buffer. */
typedef struct rl_part_tensor {
    int part;
    char *name;
    rl_tensor *tensor; /* held */
    rl_role role;
    bool chosen;
} rl_part_tensor;

typedef struct rl_anatomy {
    RL_LIST(rl_model_part) parts; /* the model itself is the first */
    RL_LIST(rl_part_tensor) tensors;
    rl_index_map place_of;      /* of a module or a tensor, in its list */
    RL_LIST(rl_optim *) optims; /* held */
} rl_anatomy;

/* `names` chooses, and NULL chooses all. Call rl_anatomy_free whatever the outcome. */
bool rl_anatomy_read(reel_module model, rl_diff_names *names, rl_anatomy *anatomy);
/* Fails unless the optimizer trains some of the model, and nothing that an earlier one does. */
bool rl_anatomy_add_optim(rl_anatomy *anatomy, reel_optim optim);
/* The path of a member that the model has gained since it was read, to be freed; or NULL. */
char *rl_anatomy_newcomer(const rl_anatomy *anatomy);
void rl_anatomy_free(rl_anatomy *anatomy);

/* An entry that lacks only its values. */
rl_trace_entry rl_entry_of(const rl_model_part *part, rl_phase phase, rl_role role,
                           const char *name);

/* One tensor of the state of a model or of its optimizers. Where that is a number, entry.value is a
 * copy, and `number` is the int64_t or double. */
typedef struct rl_state_item {
    rl_trace_entry entry;
    void *number;
    bool is_untouched; /* it belongs to a parameter that its optimizer has never updated */
} rl_state_item;

/* Calls `visit` for all that is chosen, each time in a scope of its own. */
void rl_anatomy_visit_state(const rl_anatomy *anatomy, rl_phase phase,
                            void (*visit)(void *context, const rl_state_item *item), void *context);

#endif
