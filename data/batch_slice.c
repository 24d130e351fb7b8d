/* A range of a batch's samples, as a batch. */
#include "data/batch.h"

#include <inttypes.h>
#include <reel/ops.h>

reel_batch reel_batch_slice(reel_batch batch, int64_t begin, int64_t end) {
    if (!RL_REQUIRE(begin >= 0 && begin <= end && end <= batch.size, REEL_ERROR_ARGUMENT,
                    "samples %" PRId64 " to %" PRId64 " are not in a batch of %" PRId64, begin, end,
                    batch.size))
        return RL_FAILED_BATCH;
    reel_batch part = {.size = end - begin, .fields = reel_params_new()};
    for (int i = 0; reel_ok() && i < reel_params_count(batch.fields); i++) {
        reel_tensor whole = reel_params_at(batch.fields, i),
                    field = reel_slice(whole, 0, begin, end, 1);
        reel_params_add(part.fields, reel_params_name(batch.fields, i), field);
        if (whole == batch.x) part.x = field;
        if (whole == batch.y) part.y = field;
    }
    return reel_ok() ? part : RL_FAILED_BATCH;
}
