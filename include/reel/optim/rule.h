/* Defining an optimizer. All of Reel's but SGD, Adam and AdamW are written in the same way. */
#ifndef REEL_OPTIM_RULE_H
#define REEL_OPTIM_RULE_H

#include <reel/optim/optimizer.h>

REEL_BEGIN_DECLS

enum { REEL_RULE_MAX_STATE = 8 };

/* One parameter, as a rule sees it. The tensors are the rule's own copies. */
typedef struct reel_rule_call {
    const void *attrs;
    const char *name;                  /* the parameter's */
    int64_t step;                      /* the parameter's own count, from 1 */
    double lr, weight_decay, momentum; /* its group's, with the schedule applied */
    /* Both are f32 for a parameter in half precision. The gradient is unscaled and clipped. */
    reel_tensor weight, grad;
    reel_tensor state[REEL_RULE_MAX_STATE];
    double number[REEL_RULE_MAX_STATE]; /* state that is kept on the host */
} reel_rule_call;

/* The momenta that groups and schedules may give a rule. */
typedef enum reel_momentum_use {
    REEL_MOMENTUM_ANY,
    REEL_MOMENTUM_BETA1, /* below 1 */
    REEL_MOMENTUM_NONE,
} reel_momentum_use;

/* Both functions run once for each parameter, in a scope of their own, on its device, with
 * recording and autocast off, and report trouble with reel_fail. The strings must outlive the
 * optimizer. */
typedef struct reel_rule {
    size_t struct_size; /* sizeof(reel_rule) */
    const char *name;   /* a checkpoint loads only into an optimizer of the same name */
    /* Replaces `weight`, `state` and `number` with their new values. Tensors keep their shapes, and
     * are rounded to the dtypes that they had. Nothing is stored until every call has succeeded. */
    void (*update)(reel_rule_call *call);
    const char *state[REEL_RULE_MAX_STATE], *number[REEL_RULE_MAX_STATE]; /* their names */
    /* Optional. It finds no gradient, and all the named state as zeros, the tensors like the
     * weight. It may put others in their place, of any shape and dtype, or NULL to do without one.
     * If a group or a schedule later turns momentum on, it runs again, and may then add those. */
    void (*start)(reel_rule_call *call);
    size_t attrs_size; /* the optimizer keeps a copy of this many bytes of `attrs` */
    reel_momentum_use momentum;
} reel_rule;

typedef struct reel_optim_options {
    size_t struct_size;
    REEL_OPTIM_FIELDS_;
    double momentum;
    const void *attrs; /* the rule's other settings: in a variable, and not a compound literal */
} reel_optim_options;
#define REEL_OPTIM_DEFAULTS_() REEL_CLIP_DEFAULTS_().lr = 1e-3,

#define reel_optim_new(...) \
    REEL_CALL2_(reel_optim_new_with, reel_optim_options, REEL_OPTIM_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_optim reel_optim_new_with(reel_params params, const reel_rule *rule,
                                        const reel_optim_options *options);
REEL_API void reel_optim_defaults(reel_optim_options *options, size_t size);

REEL_END_DECLS
#endif
