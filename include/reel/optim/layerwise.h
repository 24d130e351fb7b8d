/* Optimizers that look at each parameter as a whole: at its norm, its rows or its spectrum. */
#ifndef REEL_OPTIM_LAYERWISE_H
#define REEL_OPTIM_LAYERWISE_H

#include <reel/optim/optimizer.h>

REEL_BEGIN_DECLS

#define REEL_MACHINE_EPS NAN /* that of f64 for f64 parameters, and of f32 for the rest */

typedef struct reel_adafactor_options {
    size_t struct_size;
    REEL_OPTIM_FIELDS_;
    double beta2_decay; /* step t has the share t^beta2_decay of the second moment */
    double eps1;        /* the least root of the second moment */
    double eps2;        /* the least root mean square that a weight counts as having */
    double d;           /* the largest root mean square of a direction */
} reel_adafactor_options;
#define REEL_ADAFACTOR_DEFAULTS_()                                                                \
    REEL_CLIP_DEFAULTS_().lr = 1e-2, .beta2_decay = -0.8, .eps1 = REEL_MACHINE_EPS, .eps2 = 1e-3, \
    .d = 1,

/* Keeps a matrix's second moment as one column and one row. It decays as AdamW does. */
#define reel_adafactor(...)                                                            \
    REEL_CALL1_(reel_adafactor_with, reel_adafactor_options, REEL_ADAFACTOR_DEFAULTS_, \
                __VA_ARGS__, )
REEL_API reel_optim reel_adafactor_with(reel_params params, const reel_adafactor_options *options);
REEL_API void reel_adafactor_defaults(reel_adafactor_options *options, size_t size);

typedef struct reel_lamb_options {
    size_t struct_size;
    REEL_OPTIM_FIELDS_;
    bool adapt_vectors; /* false: parameters of 0 or 1 axes have a trust ratio of 1 */
    bool bias_correction;
    double beta1, beta2, eps;
    double max_trust_ratio;
} reel_lamb_options;
#define REEL_LAMB_DEFAULTS_()                                                     \
    REEL_CLIP_DEFAULTS_().lr = 1e-3, .weight_decay = 1e-2, .adapt_vectors = true, \
    .bias_correction = true, .beta1 = 0.9, .beta2 = 0.999, .eps = 1e-6,           \
    .max_trust_ratio = INFINITY,

/* AdamW's direction u, times the trust ratio |weight| / |u|, or 1 if either norm is 0. */
#define reel_lamb(...) \
    REEL_CALL1_(reel_lamb_with, reel_lamb_options, REEL_LAMB_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_optim reel_lamb_with(reel_params params, const reel_lamb_options *options);
REEL_API void reel_lamb_defaults(reel_lamb_options *options, size_t size);

typedef struct reel_lars_options {
    size_t struct_size;
    REEL_OPTIM_FIELDS_;
    bool adapt_vectors; /* false: parameters of 0 or 1 axes have a trust ratio of 1 */
    double momentum, trust_coefficient;
} reel_lars_options;
#define REEL_LARS_DEFAULTS_() \
    REEL_CLIP_DEFAULTS_().lr = 1, .adapt_vectors = true, .momentum = 0.9, .trust_coefficient = 1e-3,

/* Momentum SGD at the rate times trust_coefficient * |weight| / (|grad| + weight_decay * |weight|),
 * or times 1 if either norm is 0. The velocity includes the rate. */
#define reel_lars(...) \
    REEL_CALL1_(reel_lars_with, reel_lars_options, REEL_LARS_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_optim reel_lars_with(reel_params params, const reel_lars_options *options);
REEL_API void reel_lars_defaults(reel_lars_options *options, size_t size);

/* What Muon multiplies the rate of an [m, n] matrix by. */
typedef enum reel_muon_scaling {
    REEL_MUON_ORIGINAL,           /* sqrt(max(1, m / n)) */
    REEL_MUON_MATCH_RMS_ADAMW,    /* 0.2 sqrt(max(m, n)), which suits AdamW's rate and decay */
    REEL_MUON_SPECTRAL_UNCLAMPED, /* sqrt(m / n) */
} reel_muon_scaling;

typedef struct reel_muon_options {
    size_t struct_size;
    REEL_OPTIM_FIELDS_;
    bool nesterov;
    double momentum, eps;
    double ns_a, ns_b, ns_c; /* an iteration maps a singular value s to a s + b s^3 + c s^5 */
    int64_t ns_steps;
    reel_dtype ns_dtype; /* what the iterations work in */
    reel_muon_scaling adjust_lr_fn;
} reel_muon_options;
#define REEL_MUON_DEFAULTS_()                                                                 \
    REEL_CLIP_DEFAULTS_().lr = 1e-3, .weight_decay = 0.1, .nesterov = true, .momentum = 0.95, \
    .eps = 1e-7, .ns_a = 3.4445, .ns_b = -4.775, .ns_c = 2.0315, .ns_steps = 5,               \
    .ns_dtype = REEL_BF16,

/* Follows the momentum, made nearly orthogonal by Newton-Schulz iterations. It decays as AdamW
 * does. It takes only matrices: give the rest (reel_params_of_rank) to another optimizer. */
#define reel_muon(...) \
    REEL_CALL1_(reel_muon_with, reel_muon_options, REEL_MUON_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_optim reel_muon_with(reel_params params, const reel_muon_options *options);
REEL_API void reel_muon_defaults(reel_muon_options *options, size_t size);

REEL_END_DECLS
#endif
