/* The loss functions that most models need. */
#include "base/error.h"

#include <reel/ops.h>
#include <reel/train/fit.h>

enum { IGNORED = -100 };

static bool run_model(void *model, reel_batch batch, reel_loss_details *details) {
    if (RL_REQUIRE(batch.y, REEL_ERROR_ARGUMENT, "this loss needs batches with a target, y"))
        details->output = reel_forward(model, batch.x);
    return reel_ok();
}

/* No class is ignored, since the count would then be wrong. */
reel_tensor reel_fit_class_loss(void *model, reel_batch batch, reel_loss_details *details) {
    run_model(model, batch, details);
    return reel_cross_entropy(details->output, batch.y, .ignore_index = INT64_MIN);
}

reel_tensor reel_fit_token_loss(void *model, reel_batch batch, reel_loss_details *details) {
    reel_tensor counted = reel_sum(reel_ne(batch.y, reel_integer(IGNORED)), REEL_ALL_AXES, false);
    reel_copy_out(counted, &details->count, REEL_I64, NULL);
    run_model(model, batch, details);
    details->target = reel_flatten(batch.y, 0);
    details->output = reel_reshape(details->output,
                                   REEL_SHAPE(reel_numel(batch.y), reel_size(details->output, -1)));
    return reel_cross_entropy(details->output, details->target, .ignore_index = IGNORED);
}

reel_tensor reel_fit_mse_loss(void *model, reel_batch batch, reel_loss_details *details) {
    run_model(model, batch, details);
    return reel_mse_loss(details->output, batch.y);
}
