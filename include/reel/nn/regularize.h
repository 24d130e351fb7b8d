/* Regularisers that act on a layer or on its weights. */
#ifndef REEL_NN_REGULARIZE_H
#define REEL_NN_REGULARIZE_H

#include <reel/module.h>

REEL_BEGIN_DECLS

REEL_API reel_module reel_nn_drop_path(double p); /* the identity in eval mode */

/* Brings every value of the parameters within the bounds, which may be infinite. Call it after each
 * step to keep weights positive, or a Wasserstein critic's small. */
REEL_API reel_status reel_params_clamp(reel_params params, double min, double max);

REEL_END_DECLS
#endif
