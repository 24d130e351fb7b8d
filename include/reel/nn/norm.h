/* Layers that normalise channels. */
#ifndef REEL_NN_NORM_H
#define REEL_NN_NORM_H

#include <reel/module.h>

REEL_BEGIN_DECLS

typedef struct reel_nn_batch_norm_options {
    size_t struct_size;
    double momentum, eps;
    bool affine, track_running_stats;
    bool bias; /* if affine, a bias beside the weight */
} reel_nn_batch_norm_options;
#define REEL_NN_BATCH_NORM_DEFAULTS_() \
    .momentum = 0.1, .eps = 1e-5, .affine = true, .track_running_stats = true, .bias = true,

/* For [N, channels, ...]. It holds "weight", "bias", and the buffers "running_mean", "running_var"
 * and "num_batches_tracked". */
#define reel_nn_batch_norm(...)                                                                    \
    REEL_CALL1_(reel_nn_batch_norm_with, reel_nn_batch_norm_options, REEL_NN_BATCH_NORM_DEFAULTS_, \
                __VA_ARGS__, )
REEL_API reel_module reel_nn_batch_norm_with(int64_t channels,
                                             const reel_nn_batch_norm_options *options);
REEL_API void reel_nn_batch_norm_defaults(reel_nn_batch_norm_options *options, size_t size);

typedef reel_nn_batch_norm_options reel_nn_instance_norm_options;
#define REEL_NN_INSTANCE_NORM_DEFAULTS_() .momentum = 0.1, .eps = 1e-5, .bias = true,

/* For inputs of any rank from 3. By default it has no parameters and no running statistics. */
#define reel_nn_instance_norm(...)                                         \
    REEL_CALL1_(reel_nn_instance_norm_with, reel_nn_instance_norm_options, \
                REEL_NN_INSTANCE_NORM_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_module reel_nn_instance_norm_with(int64_t channels,
                                                const reel_nn_instance_norm_options *options);
REEL_API void reel_nn_instance_norm_defaults(reel_nn_instance_norm_options *options, size_t size);

typedef struct reel_nn_group_norm_options {
    size_t struct_size;
    double eps;
    bool affine, bias;
} reel_nn_group_norm_options;
#define REEL_NN_GROUP_NORM_DEFAULTS_() .eps = 1e-5, .affine = true, .bias = true,

#define reel_nn_group_norm(...)                                                                    \
    REEL_CALL2_(reel_nn_group_norm_with, reel_nn_group_norm_options, REEL_NN_GROUP_NORM_DEFAULTS_, \
                __VA_ARGS__, )
REEL_API reel_module reel_nn_group_norm_with(int64_t groups, int64_t channels,
                                             const reel_nn_group_norm_options *options);
REEL_API void reel_nn_group_norm_defaults(reel_nn_group_norm_options *options, size_t size);

REEL_END_DECLS
#endif
