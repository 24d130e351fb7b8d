/* Keeping weights within bounds. */
#include "nn/layer.h"

reel_status reel_params_clamp(reel_params params, double min, double max) {
    RL_REQUIRE(min <= max, REEL_ERROR_ARGUMENT, "params_clamp needs min <= max, not %g and %g", min,
               max);
    for (int i = 0; reel_ok() && i < reel_params_count(params); i++) {
        reel_scope scope = rl_scope_enter_plain(NULL);
        reel_tensor x = reel_params_at(params, i);
        reel_assign(x, reel_clamp(x, min, max));
        rl_scope_leave(scope);
    }
    return reel_error_status();
}
