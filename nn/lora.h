/* Adding adapters as a transaction: attach them at the chosen targets, do whatever else can fail,
 * and end with rl_finish_adapting. */
#ifndef RL_NN_LORA_H
#define RL_NN_LORA_H

#include "nn/targets.h"

#include <reel/nn/lora.h>

/* An adapter of zeros. The target must have none yet. */
void rl_attach_adapter(const rl_target *target, int64_t rank, double alpha, double dropout);
/* Freezes all but the adapters, and returns those. If an error stands, it removes those of the
 * chosen targets instead. */
reel_params rl_finish_adapting(reel_module model, const rl_targets *targets);
void rl_remove_adapter(const rl_target *target);

/* Lists each adapter's alpha, and if asked its tensors. Returns how many adapters there are. */
int rl_list_adapters(reel_module model, reel_visitor *visitor, bool with_tensors);

#endif
