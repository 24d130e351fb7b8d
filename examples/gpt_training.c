#include "gpt_training.h"

#include "progress.h"

#include <inttypes.h>

static void list_state(void *context, reel_visitor *visitor) {
    gpt_run *run = context;
    reel_visit_i64(visitor, "step", &run->step);
    reel_visit_object(visitor, "windows", run->windows);
    reel_visit_constant(visitor, "steps", run->recipe.steps);
    reel_visit_constant(visitor, "batch", run->given->batch);
    reel_visit_constant(visitor, "context", run->recipe.context);
    reel_visit_constant(visitor, "heads", run->recipe.heads);
    reel_visit_constant(visitor, "text_checksum", run->recipe.text_checksum);
    if (run->adapters) reel_visit_constant(visitor, "quantised", run->recipe.quantised);
}

void gpt_split_text(gpt_run *run, reel_tensor tokens, const char *unit) {
    int64_t length = reel_numel(tokens), cut = length - length / 10;
    if (length / 10 <= run->recipe.context)
        reel_fail(REEL_ERROR_FORMAT,
                  "%s has %" PRId64
                  " %s, but a tenth of it must be longer than --context, %" PRId64,
                  run->given->data, length, unit, run->recipe.context);
    run->train_tokens = reel_slice(tokens, 0, 0, cut, 1);
    run->validation_tokens = reel_slice(tokens, 0, cut, length, 1);
}

void gpt_prepare(gpt_run *run, reel_module model) {
    int64_t steps = run->recipe.steps;
    run->model = model;
    run->amp = flags_amp(run->given, model);
    /* The windows keep this stream. Dropout gets another, of which each rank has its own part. */
    run->windows = reel_current_rng();
    reel_use_rng(reel_rng_new(~(uint64_t)run->given->seed));
    reel_params params = run->adapters ? run->adapters : reel_parameters(run->model);
    run->adamw = reel_adamw(params, .lr = run->recipe.peak_rate, .beta2 = 0.99, .weight_decay = 0.1,
                            .clip_norm = 1);
    reel_optim_group(run->adamw, reel_params_of_rank(params, 0, 1), .weight_decay = 0);
    reel_cosine(run->adamw, steps, .warmup = steps / 20, .final_factor = 0.1);
    reel_data_parallel(run->model, run->adamw, .shard_optimizer = run->given->shard_optimizer,
                       .bf16_transfer = run->given->bf16_transfer);
    if (!run->given->checkpoint) return;
    reel_object saved = run->adapters ? (reel_object)reel_lora_state(model) : model;
    run->checkpoint = reel_checkpoint_new(run->given->checkpoint, .model = saved,
                                          .optim = run->adamw, .amp = run->amp);
    reel_checkpoint_add(run->checkpoint, "recipe", reel_stateful_new(list_state, run));
}

/* Of predicting each next token, in the windows of `tokens` that begin at `starts`. */
static reel_tensor loss_at(const gpt_run *run, reel_tensor tokens, reel_tensor starts) {
    reel_tensor places =
        reel_add(reel_unsqueeze(starts, 1), reel_arange(run->recipe.context, REEL_I64));
    reel_tensor x = reel_gather(tokens, 0, reel_flatten(places, 0));
    reel_tensor y = reel_gather(tokens, 0, reel_add(reel_flatten(places, 0), reel_integer(1)));
    reel_tensor logits = reel_forward(run->model, reel_reshape(x, reel_shape_of(places)));
    return reel_cross_entropy(reel_reshape(logits, REEL_SHAPE(-1, reel_size(logits, -1))), y);
}

/* This rank's share of the batch that begins at starts[first]. It may be empty. */
static reel_tensor share_of(const gpt_run *run, reel_tensor starts, int64_t first) {
    return reel_slice(starts, 0, first + reel_world_rank(), first + run->given->batch,
                      reel_world_size());
}

static reel_tensor random_starts(const gpt_run *run) {
    reel_scope draw = reel_scope_open();
    reel_use_rng(run->windows);
    int64_t places = reel_numel(run->train_tokens) - run->recipe.context;
    return reel_scope_return(draw, reel_randint(REEL_SHAPE(run->given->batch), 0, places));
}

static void train_step(gpt_run *run, progress *bar) {
    reel_scope step = reel_scope_open();
    reel_autocast(run->amp);
    reel_tensor starts = share_of(run, random_starts(run), 0);
    reel_tensor loss = loss_at(run, run->train_tokens, starts);
    reel_amp_backward(run->amp, loss, .count = reel_numel(starts));
    reel_amp_step(run->amp, run->adamw);
    run->step++;
    progress_step(bar, loss, reel_numel(starts));
    reel_scope_close(step);
}

/* Returns the seconds that it took. A save that fails here is logged, and training goes on. */
static double train(gpt_run *run, int64_t last_step) {
    reel_train(run->model);
    progress bar = progress_start(run->step, last_step);
    while (reel_ok() && run->step < last_step) {
        train_step(run, &bar);
        if (run->checkpoint && run->step % run->given->save_every == 0 && run->step < last_step)
            reel_checkpoint_save(run->checkpoint);
    }
    return progress_finish(&bar);
}

/* In windows that follow one another. */
double gpt_validation_loss(const gpt_run *run) {
    reel_scope scope = reel_scope_open();
    reel_eval(run->model);
    reel_no_grad();
    reel_autocast(run->amp);
    int64_t windows = (reel_numel(run->validation_tokens) - 1) / run->recipe.context;
    if (windows > run->recipe.validation_windows) windows = run->recipe.validation_windows;
    reel_tensor starts =
        reel_mul(reel_arange(windows, REEL_I64), reel_integer(run->recipe.context));
    double total = 0;
    for (int64_t first = 0; first < windows && reel_ok(); first += run->given->batch) {
        reel_scope step = reel_scope_open();
        reel_tensor some = share_of(run, starts, first);
        double count = (double)reel_numel(some);
        if (count > 0) total += count * reel_item(loss_at(run, run->validation_tokens, some));
        reel_scope_close(step);
    }
    reel_scope_close(scope);
    return reel_sum_over_ranks(total) / (double)windows;
}

bool gpt_train(gpt_run *run) {
    bool resumed = run->checkpoint && reel_checkpoint_resume(run->checkpoint);
    if (!reel_ok()) return false;
    announce_run(run->given, run->amp, resumed, run->step);

    int64_t last_step =
        run->recipe.steps < run->given->stop_after ? run->recipe.steps : run->given->stop_after;
    bool up_to_date = resumed && run->step >= last_step;
    run->seconds = train(run, last_step);
    bool saved = !run->checkpoint || up_to_date || reel_checkpoint_save(run->checkpoint) == REEL_OK;
    run->validation_loss = gpt_validation_loss(run);
    if (!isfinite(run->validation_loss))
        reel_fail(REEL_ERROR_NUMERIC,
                  "the run has diverged, and the loss is not finite: lower --lr");
    return saved;
}

void gpt_print_figures(const gpt_run *run) {
    if (reel_ok() && reel_world_rank() == 0)
        printf("\nsteps=%" PRId64 " train_seconds=%.3f val_loss=%.4f\n", run->step, run->seconds,
               run->validation_loss);
}
