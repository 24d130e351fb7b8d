/* A loss for the order of a whole list. */
#ifndef REEL_OPS_LOSS_LISTS_H
#define REEL_OPS_LOSS_LISTS_H

#include <reel/ops/loss_reduction.h>

REEL_BEGIN_DECLS

typedef struct reel_listnet_loss_options {
    size_t struct_size;
    reel_reduction reduction;
    reel_tensor mask; /* bool; broadcasts to the scores; false for padding, which is ignored */
    double temperature, target_temperature; /* divide the scores and the relevances */
} reel_listnet_loss_options;
#define REEL_LISTNET_LOSS_DEFAULTS_() .temperature = 1, .target_temperature = 1,

/* ListNet (Cao et al., 2007): for each list along the last axis, the cross-entropy of the softmax
 * of its scores against that of its relevances. An empty list has loss 0. */
#define reel_listnet_loss(...)                                                                  \
    REEL_CALL2_(reel_listnet_loss_with, reel_listnet_loss_options, REEL_LISTNET_LOSS_DEFAULTS_, \
                __VA_ARGS__, )
REEL_API reel_tensor reel_listnet_loss_with(reel_tensor scores, reel_tensor relevance,
                                            const reel_listnet_loss_options *options);
REEL_API void reel_listnet_loss_defaults(reel_listnet_loss_options *options, size_t size);

REEL_END_DECLS
#endif
