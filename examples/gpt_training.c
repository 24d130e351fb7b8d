#include "gpt_training.h"

#include <inttypes.h>

static void list_recipe(void *context, reel_visitor *visitor) {
    const gpt_run *run = context;
    reel_visit_constant(visitor, "steps", run->recipe.steps);
    reel_visit_constant(visitor, "batch", run->given->batch);
    reel_visit_constant(visitor, "context", run->recipe.context);
    reel_visit_constant(visitor, "heads", run->recipe.heads);
    reel_visit_constant(visitor, "text_checksum", run->recipe.text_checksum);
    if (run->adapters) reel_visit_constant(visitor, "quantized", run->recipe.quantized);
}

void gpt_set_text(gpt_run *run, reel_tensor tokens, const char *unit) {
    int64_t length = reel_numel(tokens);
    if (length / 10 <= run->recipe.context)
        reel_fail(REEL_ERROR_FORMAT,
                  "%s has %" PRId64
                  " %s, but a tenth of it must be longer than --context, %" PRId64,
                  run->given->data, length, unit, run->recipe.context);
    run->tokens = tokens;
}

/* Of predicting each next token. A sample is the place at which its window of the text begins. */
static reel_tensor loss_of(void *context, reel_batch batch, reel_loss_details *details) {
    (void)details;
    const gpt_run *run = context;
    reel_tensor places =
        reel_add(reel_unsqueeze(batch.x, 1), reel_arange(run->recipe.context, REEL_I64));
    reel_tensor x = reel_gather(run->tokens, 0, reel_flatten(places, 0));
    reel_tensor y = reel_gather(run->tokens, 0, reel_add(reel_flatten(places, 0), reel_integer(1)));
    reel_tensor logits = reel_forward(run->plan.model, reel_reshape(x, reel_shape_of(places)));
    return reel_cross_entropy(reel_reshape(logits, REEL_SHAPE(-1, reel_size(logits, -1))), y);
}

/* For the whole run, in the first `length` tokens. */
static reel_tensor random_windows(const gpt_run *run, int64_t length) {
    reel_scope scope = reel_scope_open();
    reel_use_device(REEL_CPU);
    int64_t steps = run->recipe.steps, batch = run->given->batch;
    reel_tensor starts = reel_zeros(REEL_SHAPE(steps, batch), REEL_I64);
    for (int64_t step = 0; step < steps && reel_ok(); step++) {
        reel_assign(reel_select(starts, 0, step),
                    reel_randint(REEL_SHAPE(batch), 0, length - run->recipe.context));
        reel_scope_keep_only(scope, starts);
    }
    return reel_scope_return(scope, reel_flatten(starts, 0));
}

/* One after another, from token `first` on. */
static reel_tensor following_windows(const gpt_run *run, int64_t first) {
    reel_scope scope = reel_scope_open();
    reel_use_device(REEL_CPU);
    int64_t count = (reel_numel(run->tokens) - first - 1) / run->recipe.context;
    if (count > run->recipe.validation_windows) count = run->recipe.validation_windows;
    reel_tensor offsets = reel_mul(reel_arange(count, REEL_I64), reel_integer(run->recipe.context));
    return reel_scope_return(scope, reel_add(offsets, reel_integer(first)));
}

static reel_loader loader_of(const gpt_run *run, reel_tensor windows) {
    return reel_loader_new(reel_dataset_of(windows, NULL), .batch_size = run->given->batch);
}

void gpt_prepare(gpt_run *run, reel_module model) {
    int64_t steps = run->recipe.steps, length = reel_numel(run->tokens), cut = length - length / 10;
    reel_amp amp = amp_for(model);
    reel_loader data = loader_of(run, random_windows(run, cut));
    reel_loader held_out = loader_of(run, following_windows(run, cut));
    reel_seed(~(uint64_t)run->given->seed); /* for dropout */

    reel_params params = run->adapters ? run->adapters : reel_parameters(model);
    reel_optim adamw = reel_adamw(params, .lr = run->recipe.peak_rate, .beta2 = 0.99,
                                  .weight_decay = 0.1, .clip_norm = 1);
    reel_optim_group(adamw, reel_params_of_rank(params, 0, 1), .weight_decay = 0);
    reel_cosine_lr(adamw, steps, .warmup_steps = steps / 20, .final_factor = 0.1);
    run->plan = reel_fit_plan(.model = model, .loss = loss_of, .context = run, .optim = adamw,
                              .amp = amp, .loader = data, .steps = steps, .validation = held_out,
                              .saved_model = run->adapters ? reel_lora_state(model) : NULL,
                              .state = reel_stateful_new(list_recipe, run));
}

reel_fit_result gpt_train(const gpt_run *run) {
    reel_fit_result result = train(run->given, run->plan);
    if (has_result(result) && !isfinite(result.last))
        reel_fail(REEL_ERROR_NUMERIC,
                  "the run has diverged, and the loss is not finite: lower --lr");
    return result;
}

void gpt_print_figures(reel_fit_result result) {
    if (reel_ok() && reel_world_rank() == 0)
        printf("\nsteps=%" PRId64 " train_seconds=%.3f val_loss=%.4f\n", result.step,
               result.seconds, result.last);
}
