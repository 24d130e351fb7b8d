/* Linear layers, and those that only reshape or drop. */
#ifndef REEL_NN_BASIC_H
#define REEL_NN_BASIC_H

#include <reel/module.h>

REEL_BEGIN_DECLS

typedef struct reel_nn_linear_options {
    size_t struct_size;
    reel_tensor weight; /* [out, in]: to use or to share, in place of a new one */
    bool bias;
} reel_nn_linear_options;
#define REEL_NN_LINEAR_DEFAULTS_() .bias = true,

/* [..., in_features] to [..., out_features], with "weight" [out, in] and "bias" [out]. */
#define reel_nn_linear(...)                                                            \
    REEL_CALL2_(reel_nn_linear_with, reel_nn_linear_options, REEL_NN_LINEAR_DEFAULTS_, \
                __VA_ARGS__, )
REEL_API reel_module reel_nn_linear_with(int64_t in_features, int64_t out_features,
                                         const reel_nn_linear_options *options);
REEL_API void reel_nn_linear_defaults(reel_nn_linear_options *options, size_t size);

REEL_API reel_module reel_nn_identity(void);
REEL_API reel_module reel_nn_flatten(void); /* [N, ...] to [N, the rest] */

/* The ops of these names in training, and the identity in eval mode. */
REEL_API reel_module reel_nn_dropout(double p);
REEL_API reel_module reel_nn_dropout1d(double p);
REEL_API reel_module reel_nn_dropout2d(double p);
REEL_API reel_module reel_nn_dropout3d(double p);

REEL_END_DECLS
#endif
