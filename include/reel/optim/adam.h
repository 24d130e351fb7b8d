/* Adam and its relatives. */
#ifndef REEL_OPTIM_ADAM_H
#define REEL_OPTIM_ADAM_H

#include <reel/optim/optimizer.h>

REEL_BEGIN_DECLS

typedef struct reel_adam_options {
    size_t struct_size;
    REEL_OPTIM_FIELDS_;
    bool amsgrad; /* divide by the largest second moment so far */
    double beta1, beta2, eps;
} reel_adam_options;
#define REEL_ADAM_DEFAULTS_() \
    REEL_CLIP_DEFAULTS_().lr = 1e-3, .beta1 = 0.9, .beta2 = 0.999, .eps = 1e-8,
#define REEL_ADAMW_DEFAULTS_() REEL_ADAM_DEFAULTS_().weight_decay = 1e-2,

/* Adam adds the decay to the gradient; AdamW applies it to the weight. */
#define reel_adam(...) \
    REEL_CALL1_(reel_adam_with, reel_adam_options, REEL_ADAM_DEFAULTS_, __VA_ARGS__, )
#define reel_adamw(...) \
    REEL_CALL1_(reel_adamw_with, reel_adam_options, REEL_ADAMW_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_optim reel_adam_with(reel_params params, const reel_adam_options *options);
REEL_API reel_optim reel_adamw_with(reel_params params, const reel_adam_options *options);
REEL_API void reel_adam_defaults(reel_adam_options *options, size_t size);
REEL_API void reel_adamw_defaults(reel_adam_options *options, size_t size);

typedef struct reel_adamax_options {
    size_t struct_size;
    REEL_OPTIM_FIELDS_;
    double beta1, beta2, eps;
} reel_adamax_options;
#define REEL_ADAMAX_DEFAULTS_() \
    REEL_CLIP_DEFAULTS_().lr = 2e-3, .beta1 = 0.9, .beta2 = 0.999, .eps = 1e-8,

/* Adam with a decaying maximum of |gradient| in place of the root mean square. */
#define reel_adamax(...) \
    REEL_CALL1_(reel_adamax_with, reel_adamax_options, REEL_ADAMAX_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_optim reel_adamax_with(reel_params params, const reel_adamax_options *options);
REEL_API void reel_adamax_defaults(reel_adamax_options *options, size_t size);

typedef struct reel_nadam_options {
    size_t struct_size;
    REEL_OPTIM_FIELDS_;
    bool decoupled_weight_decay; /* as in AdamW */
    double beta1, beta2, eps, momentum_decay;
} reel_nadam_options;
#define REEL_NADAM_DEFAULTS_()                                                  \
    REEL_CLIP_DEFAULTS_().lr = 2e-3, .beta1 = 0.9, .beta2 = 0.999, .eps = 1e-8, \
    .momentum_decay = 4e-3,

/* Adam with Nesterov's momentum. */
#define reel_nadam(...) \
    REEL_CALL1_(reel_nadam_with, reel_nadam_options, REEL_NADAM_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_optim reel_nadam_with(reel_params params, const reel_nadam_options *options);
REEL_API void reel_nadam_defaults(reel_nadam_options *options, size_t size);

typedef struct reel_radam_options {
    size_t struct_size;
    REEL_OPTIM_FIELDS_;
    bool decoupled_weight_decay; /* as in AdamW */
    double beta1, beta2, eps;
} reel_radam_options;
#define REEL_RADAM_DEFAULTS_() \
    REEL_CLIP_DEFAULTS_().lr = 1e-3, .beta1 = 0.9, .beta2 = 0.999, .eps = 1e-8,

/* Adam that trusts its second moment only as far as the steps so far allow. */
#define reel_radam(...) \
    REEL_CALL1_(reel_radam_with, reel_radam_options, REEL_RADAM_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_optim reel_radam_with(reel_params params, const reel_radam_options *options);
REEL_API void reel_radam_defaults(reel_radam_options *options, size_t size);

typedef struct reel_lion_options {
    size_t struct_size;
    REEL_OPTIM_FIELDS_;
    double beta1, beta2;
} reel_lion_options;
#define REEL_LION_DEFAULTS_() REEL_CLIP_DEFAULTS_().lr = 1e-4, .beta1 = 0.9, .beta2 = 0.99,

/* Moves each weight by the rate, against the sign of its momentum. It decays as AdamW does. */
#define reel_lion(...) \
    REEL_CALL1_(reel_lion_with, reel_lion_options, REEL_LION_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_optim reel_lion_with(reel_params params, const reel_lion_options *options);
REEL_API void reel_lion_defaults(reel_lion_options *options, size_t size);

REEL_END_DECLS
#endif
