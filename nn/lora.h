/* Adding adapters as a transaction: attach them at the chosen sites, do whatever else can fail, and
 * end with rl_finish_adapting. */
#ifndef RL_NN_LORA_H
#define RL_NN_LORA_H

#include "nn/projection.h"

#include <reel/nn/lora.h>

/* An adapter of zeros. The site must have none yet. */
void rl_attach_adapter(const rl_site *site, int64_t rank, double alpha, double dropout);
/* Freezes all but the adapters, and returns those. If an error stands, it removes those of the
 * chosen sites instead. */
reel_params rl_finish_adapting(reel_module model, const rl_sites *sites);
void rl_remove_adapter(const rl_site *site);

/* Lists each adapter's alpha, and if asked its tensors. Returns how many adapters there are. */
int rl_list_adapters(reel_module model, reel_visitor *visitor, bool with_tensors);

#endif
