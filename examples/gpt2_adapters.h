/* What the GPT-2 example does for --quantize and for LoRA. */
#ifndef EXAMPLES_GPT2_ADAPTERS_H
#define EXAMPLES_GPT2_ADAPTERS_H

#include "flags.h"
#include "gpt_model.h"

typedef struct adapter_flags {
    int64_t rank; /* 0 for no new adapters */
    const char *load_path, *save_path;
    bool merge;
} adapter_flags;

/* REEL_AUTO for NULL. */
reel_dtype parse_weight_format(const char *name);
/* Before any work, so that no run is lost to a wrong path. */
void check_adapter_flags(const adapter_flags *lora, const flags *given);

void print_weight_memory(reel_module model, const gpt_config *config);
/* Adds and loads adapters, as the flags ask. NULL if they ask for none. */
reel_params adapt(reel_module model, const adapter_flags *lora);

#endif
