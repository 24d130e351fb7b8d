/* SGD and the early adaptive optimizers. Each adds its weight decay to the gradient. */
#ifndef REEL_OPTIM_CLASSIC_H
#define REEL_OPTIM_CLASSIC_H

#include <reel/optim/optimizer.h>

REEL_BEGIN_DECLS

typedef struct reel_sgd_options {
    size_t struct_size;
    REEL_OPTIM_FIELDS_;
    bool nesterov;
    double momentum, dampening;
} reel_sgd_options;
#define REEL_SGD_DEFAULTS_() REEL_CLIP_DEFAULTS_().lr = 1e-3,

#define reel_sgd(...) \
    REEL_CALL1_(reel_sgd_with, reel_sgd_options, REEL_SGD_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_optim reel_sgd_with(reel_params params, const reel_sgd_options *options);
REEL_API void reel_sgd_defaults(reel_sgd_options *options, size_t size);

typedef struct reel_asgd_options {
    size_t struct_size;
    REEL_OPTIM_FIELDS_;
    double lambd, alpha; /* the rate decays as lr / (1 + lambd * lr * step)^alpha */
    double t0;           /* the step at which averaging begins */
} reel_asgd_options;
#define REEL_ASGD_DEFAULTS_() \
    REEL_CLIP_DEFAULTS_().lr = 1e-2, .lambd = 1e-4, .alpha = 0.75, .t0 = 1e6,

/* SGD that also keeps the average of the weights that it has passed through. */
#define reel_asgd(...) \
    REEL_CALL1_(reel_asgd_with, reel_asgd_options, REEL_ASGD_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_optim reel_asgd_with(reel_params params, const reel_asgd_options *options);
REEL_API void reel_asgd_defaults(reel_asgd_options *options, size_t size);
/* A new list with a copy of each average, under its parameter's name, for reel_params_assign. A
 * parameter that has had no update is its own average. */
REEL_API reel_params reel_asgd_average(reel_optim asgd);

typedef struct reel_rmsprop_options {
    size_t struct_size;
    REEL_OPTIM_FIELDS_;
    bool centered; /* divide by the deviation of the gradient, not its root mean square */
    double alpha, eps, momentum;
} reel_rmsprop_options;
#define REEL_RMSPROP_DEFAULTS_() REEL_CLIP_DEFAULTS_().lr = 1e-2, .alpha = 0.99, .eps = 1e-8,

#define reel_rmsprop(...) \
    REEL_CALL1_(reel_rmsprop_with, reel_rmsprop_options, REEL_RMSPROP_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_optim reel_rmsprop_with(reel_params params, const reel_rmsprop_options *options);
REEL_API void reel_rmsprop_defaults(reel_rmsprop_options *options, size_t size);

typedef struct reel_adagrad_options {
    size_t struct_size;
    REEL_OPTIM_FIELDS_;
    double lr_decay, initial_accumulator_value, eps;
} reel_adagrad_options;
#define REEL_ADAGRAD_DEFAULTS_() REEL_CLIP_DEFAULTS_().lr = 1e-2, .eps = 1e-10,

#define reel_adagrad(...) \
    REEL_CALL1_(reel_adagrad_with, reel_adagrad_options, REEL_ADAGRAD_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_optim reel_adagrad_with(reel_params params, const reel_adagrad_options *options);
REEL_API void reel_adagrad_defaults(reel_adagrad_options *options, size_t size);

typedef struct reel_adadelta_options {
    size_t struct_size;
    REEL_OPTIM_FIELDS_;
    double rho, eps;
} reel_adadelta_options;
#define REEL_ADADELTA_DEFAULTS_() REEL_CLIP_DEFAULTS_().lr = 1, .rho = 0.9, .eps = 1e-6,

#define reel_adadelta(...) \
    REEL_CALL1_(reel_adadelta_with, reel_adadelta_options, REEL_ADADELTA_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_optim reel_adadelta_with(reel_params params, const reel_adadelta_options *options);
REEL_API void reel_adadelta_defaults(reel_adadelta_options *options, size_t size);

REEL_END_DECLS
#endif
