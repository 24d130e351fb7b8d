/* What a configuration changes in its model. */
#include "amp/amp.h"

void rl_prepare_model(const rl_amp *self, reel_module model) {
    (void)model;
    RL_REQUIRE(self->options.master_weights, REEL_ERROR_ARGUMENT, "pure bf16 is not built yet");
    for (int i = 1; i < self->places.count; i++) {
        reel_dtype format = rl_linear_format(self, &self->places.items[i]);
        RL_REQUIRE(!rl_is_quantised(format), REEL_ERROR_DTYPE, "%s is not built yet",
                   rl_format_name(format));
    }
}
