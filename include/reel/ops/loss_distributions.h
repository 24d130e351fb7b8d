/* Losses for targets that are skewed, heavy-tailed or counted. */
#ifndef REEL_OPS_LOSS_DISTRIBUTIONS_H
#define REEL_OPS_LOSS_DISTRIBUTIONS_H

#include <reel/ops/loss_reduction.h>

REEL_BEGIN_DECLS

typedef struct reel_distribution_loss_options {
    size_t struct_size;
    reel_reduction reduction;
    double eps; /* a parameter that must be positive is raised to this, and keeps its gradient */
} reel_distribution_loss_options;
#define REEL_DISTRIBUTION_LOSS_DEFAULTS_() .eps = 1e-6,
REEL_API void reel_distribution_loss_defaults(reel_distribution_loss_options *options, size_t size);

/* The next four are -log p(target), constants included. The first two tensors have one shape, and
 * the others broadcast to it, so reel_scalar serves for one that is fixed. */
#define reel_laplace_nll_loss(...)                                          \
    REEL_CALL3_(reel_laplace_nll_loss_with, reel_distribution_loss_options, \
                REEL_DISTRIBUTION_LOSS_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_tensor reel_laplace_nll_loss_with(reel_tensor location, reel_tensor target,
                                                reel_tensor scale,
                                                const reel_distribution_loss_options *options);
/* With `df` degrees of freedom. */
#define reel_student_t_nll_loss(...)                                          \
    REEL_CALL4_(reel_student_t_nll_loss_with, reel_distribution_loss_options, \
                REEL_DISTRIBUTION_LOSS_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_tensor reel_student_t_nll_loss_with(reel_tensor location, reel_tensor target,
                                                  reel_tensor scale, reel_tensor df,
                                                  const reel_distribution_loss_options *options);
/* For positive targets, with variance dispersion * mean^2. */
#define reel_gamma_nll_loss(...)                                          \
    REEL_CALL3_(reel_gamma_nll_loss_with, reel_distribution_loss_options, \
                REEL_DISTRIBUTION_LOSS_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_tensor reel_gamma_nll_loss_with(reel_tensor mean, reel_tensor target,
                                              reel_tensor dispersion,
                                              const reel_distribution_loss_options *options);
/* For counts, with variance mean + dispersion * mean^2. */
#define reel_negative_binomial_nll_loss(...)                                          \
    REEL_CALL3_(reel_negative_binomial_nll_loss_with, reel_distribution_loss_options, \
                REEL_DISTRIBUTION_LOSS_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_tensor
reel_negative_binomial_nll_loss_with(reel_tensor mean, reel_tensor target, reel_tensor dispersion,
                                     const reel_distribution_loss_options *options);

typedef struct reel_tweedie_loss_options {
    size_t struct_size;
    reel_reduction reduction;
    double power; /* 0, or at least 1: 0 is normal, 1 Poisson and 2 gamma */
    double eps;   /* as above, for the mean unless the power is 0 */
} reel_tweedie_loss_options;
#define REEL_TWEEDIE_LOSS_DEFAULTS_() .power = 1.5, .eps = 1e-6,

/* The deviance of a distribution whose variance goes as mean^power. Targets may be 0 if the power
 * is below 2, and negative if it is 0. */
#define reel_tweedie_loss(...)                                                                  \
    REEL_CALL2_(reel_tweedie_loss_with, reel_tweedie_loss_options, REEL_TWEEDIE_LOSS_DEFAULTS_, \
                __VA_ARGS__, )
REEL_API reel_tensor reel_tweedie_loss_with(reel_tensor mean, reel_tensor target,
                                            const reel_tweedie_loss_options *options);
REEL_API void reel_tweedie_loss_defaults(reel_tweedie_loss_options *options, size_t size);

typedef struct reel_power_loss_options {
    size_t struct_size;
    reel_reduction reduction;
    double exponent; /* at least 1 */
    double level;    /* between 0 and 1 */
} reel_power_loss_options;
#define REEL_POWER_LOSS_DEFAULTS_() .exponent = 2, .level = 0.5,

/* |error|^exponent, times 2 level where the prediction is too low, and 2 (1 - level) where it is
 * too high. With an exponent of 2 this is the expectile loss. */
#define reel_power_loss(...)                                                              \
    REEL_CALL2_(reel_power_loss_with, reel_power_loss_options, REEL_POWER_LOSS_DEFAULTS_, \
                __VA_ARGS__, )
REEL_API reel_tensor reel_power_loss_with(reel_tensor prediction, reel_tensor target,
                                          const reel_power_loss_options *options);
REEL_API void reel_power_loss_defaults(reel_power_loss_options *options, size_t size);

REEL_END_DECLS
#endif
