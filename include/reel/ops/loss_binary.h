/* Losses for a yes or a no in each element. Input and target have one shape. */
#ifndef REEL_OPS_LOSS_BINARY_H
#define REEL_OPS_LOSS_BINARY_H

#include <reel/ops/loss_reduction.h>

REEL_BEGIN_DECLS

typedef struct reel_binary_cross_entropy_options {
    size_t struct_size;
    reel_reduction reduction;
    reel_tensor weight; /* broadcasts to the elements; the mean divides by their count */
} reel_binary_cross_entropy_options;

/* Logarithms stop at -100, so 0 and 1 give finite losses. A probability beyond them gives NaN. */
#define reel_binary_cross_entropy(...)                                             \
    REEL_CALL2_(reel_binary_cross_entropy_with, reel_binary_cross_entropy_options, \
                REEL_NO_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_tensor
reel_binary_cross_entropy_with(reel_tensor probabilities, reel_tensor target,
                               const reel_binary_cross_entropy_options *options);
REEL_API void reel_binary_cross_entropy_defaults(reel_binary_cross_entropy_options *options,
                                                 size_t size);

typedef struct reel_binary_cross_entropy_with_logits_options {
    size_t struct_size;
    reel_reduction reduction;
    reel_tensor weight;     /* as above */
    reel_tensor pos_weight; /* broadcasts too, and multiplies only the positive term */
} reel_binary_cross_entropy_with_logits_options;

/* The same for sigmoid(logits), but accurate however large they are. */
#define reel_binary_cross_entropy_with_logits(...)          \
    REEL_CALL2_(reel_binary_cross_entropy_with_logits_with, \
                reel_binary_cross_entropy_with_logits_options, REEL_NO_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_tensor reel_binary_cross_entropy_with_logits_with(
    reel_tensor logits, reel_tensor target,
    const reel_binary_cross_entropy_with_logits_options *options);
REEL_API void reel_binary_cross_entropy_with_logits_defaults(
    reel_binary_cross_entropy_with_logits_options *options, size_t size);

typedef struct reel_sigmoid_focal_loss_options {
    size_t struct_size;
    reel_reduction reduction;
    double alpha; /* weighs a positive, and 1 - alpha a negative; below 0, both weigh 1 */
    double gamma;
} reel_sigmoid_focal_loss_options;
#define REEL_SIGMOID_FOCAL_LOSS_DEFAULTS_() \
    .reduction = REEL_NO_REDUCTION, .alpha = 0.25, .gamma = 2,

/* That times (1 - p)^gamma, where the target has probability p. As in torchvision, the default is
 * no reduction. */
#define reel_sigmoid_focal_loss(...)                                           \
    REEL_CALL2_(reel_sigmoid_focal_loss_with, reel_sigmoid_focal_loss_options, \
                REEL_SIGMOID_FOCAL_LOSS_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_tensor reel_sigmoid_focal_loss_with(reel_tensor logits, reel_tensor target,
                                                  const reel_sigmoid_focal_loss_options *options);
REEL_API void reel_sigmoid_focal_loss_defaults(reel_sigmoid_focal_loss_options *options,
                                               size_t size);

typedef struct reel_hinge_loss_options {
    size_t struct_size;
    reel_reduction reduction;
    double margin;
} reel_hinge_loss_options;
#define REEL_HINGE_LOSS_DEFAULTS_() .margin = 1,

/* max(0, margin - y * score), where y is 1 for a target above 0, and -1 for any other. */
#define reel_hinge_loss(...)                                                              \
    REEL_CALL2_(reel_hinge_loss_with, reel_hinge_loss_options, REEL_HINGE_LOSS_DEFAULTS_, \
                __VA_ARGS__, )
REEL_API reel_tensor reel_hinge_loss_with(reel_tensor scores, reel_tensor target,
                                          const reel_hinge_loss_options *options);
REEL_API void reel_hinge_loss_defaults(reel_hinge_loss_options *options, size_t size);

REEL_END_DECLS
#endif
