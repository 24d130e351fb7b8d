/* The configuration object, as the files of this folder see it. */
#ifndef RL_AMP_AMP_H
#define RL_AMP_AMP_H

#include "amp/formats.h"
#include "amp/fp8.h"
#include "amp/paths.h"
#include "amp/policy.h"
#include "base/index_map.h"

#include <reel/amp.h>
#include <string.h>

/* A module of .model, with the policy worked out for it. Place 0 is all that lies outside. */
typedef struct rl_place {
    char *path;         /* its first; "." for the model, and "" for place 0 */
    reel_module module; /* not held */
    int override;       /* the index of the last that covers it, or -1 */
    reel_dtype format;  /* that override's, or .dtype */
} rl_place;

typedef struct rl_amp {
    rl_cast_policy hooks;
    reel_amp_options options; /* with the automatic choices made, and no handles */
    rl_policy *policy;        /* a copy of the caller's; NULL if there are no overrides */
    RL_LIST(rl_place) places;
    rl_index_map place_of; /* by a module's handle */

    /* Unless something depends on the op's name, size or place, its class decides. */
    bool class_decides;
    rl_op_plan plan_of_class[REEL_CAST_F32 + 1];
    rl_path_log trace;

    double scale;
    int64_t good_steps, skipped;
    rl_fp8 fp8;
    _Atomic bool
        expects_unscaled; /* it has had a scale of 1, or has warned of gradients with none */
} rl_amp;

extern const rl_class rl_amp_class;

/* Fills `places`. `model` may be NULL. Fails for an override that matches none of its modules. */
void rl_find_places(rl_amp *self, reel_module model);
/* Whether any module of the model has this format. */
bool rl_asks_for(const rl_amp *self, reel_dtype format);
void rl_free_places(rl_amp *self);

/* Sets the hooks, once the places are known. */
void rl_start_planning(rl_amp *self);
/* What the hook for plans gives, and why. No trace counts it. */
rl_decision rl_decide(const rl_amp *self, const reel_op *op, const reel_op_call *call);
/* The format of a Linear module at this place, but for .min_size. */
reel_dtype rl_linear_format(const rl_amp *self, const rl_place *place);

static inline bool rl_is_op(const reel_op *op, const char *name) {
    return strcmp(op->name, name) == 0;
}
/* Each has several forms: with a ReLU, or as a step of a recurrent layer. */
bool rl_is_plain_linear(const reel_op *op);
bool rl_is_fp8_linear(const reel_op *op);

/* m, n and k of the product that a call of linear, matmul, convolution or attention comes to. False
 * for any other op. */
bool rl_product_sides(const reel_op *op, const reel_op_call *call, int64_t sides[3]);

/* Gives the model what its formats need: packed weights, or bf16 weights. */
void rl_prepare_model(const rl_amp *self, reel_module model);

#endif
