/* Training a GPT on random windows of a text, with resume. Under mpirun or srun, the ranks share
 * each batch. */
#ifndef EXAMPLES_GPT_TRAINING_H
#define EXAMPLES_GPT_TRAINING_H

#include "training.h"

/* A run resumes only with the same text and recipe. The weights' shapes vouch for the rest. */
typedef struct gpt_recipe {
    int64_t steps, context, heads, text_checksum;
    double peak_rate;
    int64_t validation_windows; /* at most */
    reel_dtype quantized;       /* as in gpt_config */
} gpt_recipe;

/* The caller sets the first two fields, and may set the third. */
typedef struct gpt_run {
    const flags *given;
    gpt_recipe recipe;
    reel_params adapters; /* if given, these alone are trained, and saved in checkpoints */
    reel_tensor tokens;
    reel_fit_options plan;
} gpt_run;

/* The last tenth is for validation. `unit` is what a message calls the tokens. */
void gpt_set_text(gpt_run *run, reel_tensor tokens, const char *unit);
/* Makes the plan. The current random stream goes on to choose the windows. */
void gpt_prepare(gpt_run *run, reel_module model);
reel_fit_result gpt_train(const gpt_run *run);
void gpt_print_figures(reel_fit_result result);

#endif
