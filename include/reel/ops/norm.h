/* Normalisation of channels. */
#ifndef REEL_OPS_NORM_H
#define REEL_OPS_NORM_H

#include <reel/tensor.h>

REEL_BEGIN_DECLS

typedef struct reel_batch_norm_options {
    size_t struct_size;
    reel_tensor weight, bias;              /* [C], or NULL */
    reel_tensor running_mean, running_var; /* [C]; in training both may be NULL */
    double momentum, eps;
    bool training;     /* use the batch's statistics, and move the running ones toward them */
    bool relu;         /* apply ReLU in the same pass */
    bool synchronized; /* in training, the batch is that of all ranks (reel/dist.h) */
} reel_batch_norm_options;
#define REEL_BATCH_NORM_DEFAULTS_() .momentum = 0.1, .eps = 1e-5, .training = true,

/* Normalises each channel of x [N, C, ...]. The result has x's dtype; statistics are at least f32.
 * A channel whose batch statistics are not finite leaves its running ones as they were. */
#define reel_batch_norm(...)                                                              \
    REEL_CALL1_(reel_batch_norm_with, reel_batch_norm_options, REEL_BATCH_NORM_DEFAULTS_, \
                __VA_ARGS__, )
REEL_API reel_tensor reel_batch_norm_with(reel_tensor x, const reel_batch_norm_options *options);
REEL_API void reel_batch_norm_defaults(reel_batch_norm_options *options, size_t size);

typedef struct reel_group_norm_options {
    size_t struct_size;
    reel_tensor weight, bias; /* [C], or NULL */
    double eps;
} reel_group_norm_options;
#define REEL_GROUP_NORM_DEFAULTS_() .eps = 1e-5,

/* Normalises each sample of x [N, C, ...] in `groups` groups of neighbouring channels. */
#define reel_group_norm(...)                                                              \
    REEL_CALL2_(reel_group_norm_with, reel_group_norm_options, REEL_GROUP_NORM_DEFAULTS_, \
                __VA_ARGS__, )
REEL_API reel_tensor reel_group_norm_with(reel_tensor x, int64_t groups,
                                          const reel_group_norm_options *options);
REEL_API void reel_group_norm_defaults(reel_group_norm_options *options, size_t size);

typedef struct reel_instance_norm_options {
    size_t struct_size;
    reel_tensor weight, bias;              /* [C], or NULL */
    reel_tensor running_mean, running_var; /* [C]; with use_input_stats both may be NULL */
    double momentum, eps;
    bool use_input_stats; /* and move the running statistics toward their mean over the batch */
} reel_instance_norm_options;
#define REEL_INSTANCE_NORM_DEFAULTS_() .momentum = 0.1, .eps = 1e-5, .use_input_stats = true,

/* Normalises each channel of each sample of x [N, C, L, ...]. Otherwise as reel_batch_norm. */
#define reel_instance_norm(...)                                                                    \
    REEL_CALL1_(reel_instance_norm_with, reel_instance_norm_options, REEL_INSTANCE_NORM_DEFAULTS_, \
                __VA_ARGS__, )
REEL_API reel_tensor reel_instance_norm_with(reel_tensor x,
                                             const reel_instance_norm_options *options);
REEL_API void reel_instance_norm_defaults(reel_instance_norm_options *options, size_t size);

REEL_END_DECLS
#endif
