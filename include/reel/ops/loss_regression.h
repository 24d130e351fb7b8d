/* Losses between two tensors of one shape, element by element, and likelihoods. */
#ifndef REEL_OPS_LOSS_REGRESSION_H
#define REEL_OPS_LOSS_REGRESSION_H

#include <reel/ops/loss_reduction.h>

REEL_BEGIN_DECLS

typedef struct reel_regression_loss_options {
    size_t struct_size;
    reel_reduction reduction;
    reel_tensor weight; /* broadcasts to the elements; the mean divides by their weights' sum */
} reel_regression_loss_options;

/* Squared differences. */
#define reel_mse_loss(...) \
    REEL_CALL2_(reel_mse_loss_with, reel_regression_loss_options, REEL_NO_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_tensor reel_mse_loss_with(reel_tensor prediction, reel_tensor target,
                                        const reel_regression_loss_options *options);
/* Absolute differences. */
#define reel_l1_loss(...) \
    REEL_CALL2_(reel_l1_loss_with, reel_regression_loss_options, REEL_NO_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_tensor reel_l1_loss_with(reel_tensor prediction, reel_tensor target,
                                       const reel_regression_loss_options *options);
REEL_API void reel_regression_loss_defaults(reel_regression_loss_options *options, size_t size);

typedef struct reel_mape_loss_options {
    size_t struct_size;
    reel_reduction reduction;
    double eps;
} reel_mape_loss_options;
#define REEL_MAPE_LOSS_DEFAULTS_() .eps = 1.17e-6,

/* |prediction - target| / max(|target|, eps): a fraction, and not a percentage. */
#define reel_mape_loss(...)                                                            \
    REEL_CALL2_(reel_mape_loss_with, reel_mape_loss_options, REEL_MAPE_LOSS_DEFAULTS_, \
                __VA_ARGS__, )
REEL_API reel_tensor reel_mape_loss_with(reel_tensor prediction, reel_tensor target,
                                         const reel_mape_loss_options *options);
REEL_API void reel_mape_loss_defaults(reel_mape_loss_options *options, size_t size);

typedef struct reel_huber_loss_options {
    size_t struct_size;
    reel_reduction reduction;
    double delta;
    reel_tensor weight; /* broadcasts to the elements; the mean divides by their count */
} reel_huber_loss_options;
#define REEL_HUBER_LOSS_DEFAULTS_() .delta = 1,

/* Half the squared difference up to `delta`, and linear beyond it. */
#define reel_huber_loss(...)                                                              \
    REEL_CALL2_(reel_huber_loss_with, reel_huber_loss_options, REEL_HUBER_LOSS_DEFAULTS_, \
                __VA_ARGS__, )
REEL_API reel_tensor reel_huber_loss_with(reel_tensor prediction, reel_tensor target,
                                          const reel_huber_loss_options *options);
REEL_API void reel_huber_loss_defaults(reel_huber_loss_options *options, size_t size);

typedef struct reel_smooth_l1_loss_options {
    size_t struct_size;
    reel_reduction reduction;
    double beta;
} reel_smooth_l1_loss_options;
#define REEL_SMOOTH_L1_LOSS_DEFAULTS_() .beta = 1,

/* The Huber loss with delta = beta, divided by beta. For 0 it is the L1 loss. */
#define reel_smooth_l1_loss(...)                                       \
    REEL_CALL2_(reel_smooth_l1_loss_with, reel_smooth_l1_loss_options, \
                REEL_SMOOTH_L1_LOSS_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_tensor reel_smooth_l1_loss_with(reel_tensor prediction, reel_tensor target,
                                              const reel_smooth_l1_loss_options *options);
REEL_API void reel_smooth_l1_loss_defaults(reel_smooth_l1_loss_options *options, size_t size);

typedef struct reel_quantile_loss_options {
    size_t struct_size;
    reel_reduction reduction;
    double quantile;
} reel_quantile_loss_options;
#define REEL_QUANTILE_LOSS_DEFAULTS_() .quantile = 0.5,

/* The pinball loss: a prediction costs `quantile` for each unit that it is too low, and
 * 1 - quantile for each that it is too high. */
#define reel_quantile_loss(...)                                                                    \
    REEL_CALL2_(reel_quantile_loss_with, reel_quantile_loss_options, REEL_QUANTILE_LOSS_DEFAULTS_, \
                __VA_ARGS__, )
REEL_API reel_tensor reel_quantile_loss_with(reel_tensor prediction, reel_tensor target,
                                             const reel_quantile_loss_options *options);
REEL_API void reel_quantile_loss_defaults(reel_quantile_loss_options *options, size_t size);

typedef struct reel_gaussian_nll_loss_options {
    size_t struct_size;
    reel_reduction reduction;
    bool full;  /* adds the constant log(2 pi) / 2 */
    double eps; /* a smaller variance counts as this, and still gets its gradient */
} reel_gaussian_nll_loss_options;
#define REEL_GAUSSIAN_NLL_LOSS_DEFAULTS_() .eps = 1e-6,

/* (log(var) + (mean - target)^2 / var) / 2. The target broadcasts with `mean`. `var` has the shape
 * of `mean` without its last axis, or else broadcasts to it. A negative variance gives NaN. */
#define reel_gaussian_nll_loss(...)                                          \
    REEL_CALL3_(reel_gaussian_nll_loss_with, reel_gaussian_nll_loss_options, \
                REEL_GAUSSIAN_NLL_LOSS_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_tensor reel_gaussian_nll_loss_with(reel_tensor mean, reel_tensor target,
                                                 reel_tensor var,
                                                 const reel_gaussian_nll_loss_options *options);
REEL_API void reel_gaussian_nll_loss_defaults(reel_gaussian_nll_loss_options *options, size_t size);

typedef struct reel_poisson_nll_loss_options {
    size_t struct_size;
    reel_reduction reduction;
    bool log_input; /* the input is the logarithm of the rate */
    bool full;      /* adds Stirling's approximation of log(target!) where target > 1 */
    double eps;     /* without log_input, is added to the rate under the logarithm */
} reel_poisson_nll_loss_options;
#define REEL_POISSON_NLL_LOSS_DEFAULTS_() .log_input = true, .eps = 1e-8,

/* rate - target * log(rate). The two broadcast. */
#define reel_poisson_nll_loss(...)                                         \
    REEL_CALL2_(reel_poisson_nll_loss_with, reel_poisson_nll_loss_options, \
                REEL_POISSON_NLL_LOSS_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_tensor reel_poisson_nll_loss_with(reel_tensor input, reel_tensor target,
                                                const reel_poisson_nll_loss_options *options);
REEL_API void reel_poisson_nll_loss_defaults(reel_poisson_nll_loss_options *options, size_t size);

REEL_END_DECLS
#endif
