/* Rows for optimizers, schedules, mixed precision, data and saved state. */
#include "tests/api/random_calls/table.h"

#define O A(optim)
#define OPTIMIZER(name, ...) \
    CALL_WITH(1, name, (A(params)), lr, weight_decay, clip_norm, clip_value, maximize, __VA_ARGS__)

OPTIMIZER(adam, amsgrad, beta1, beta2, eps);
CALLS_WITH(1, adam, (A(params)), adamw);
OPTIMIZER(adamax, beta1, beta2, eps);
OPTIMIZER(nadam, decoupled_weight_decay, beta1, beta2, eps, momentum_decay);
OPTIMIZER(radam, decoupled_weight_decay, beta1, beta2, eps);
OPTIMIZER(lion, beta1, beta2);
OPTIMIZER(sgd, nesterov, momentum, dampening);
OPTIMIZER(asgd, lambd, alpha, t0);
OPTIMIZER(rmsprop, centered, alpha, eps, momentum);
OPTIMIZER(adagrad, lr_decay, initial_accumulator_value, eps);
OPTIMIZER(adadelta, rho, eps);
OPTIMIZER(adafactor, beta2_decay, eps1, eps2, d);
OPTIMIZER(lamb, adapt_vectors, bias_correction, beta1, beta2, eps, max_trust_ratio);
OPTIMIZER(lars, adapt_vectors, momentum, trust_coefficient);
OPTIMIZER(muon, nesterov, momentum, eps, ns_a, ns_dtype, adjust_lr_fn);

static void update(reel_rule_call *call) {
    meddle();
    call->weight = is_wild() ? T : reel_sub(call->weight, call->grad);
    if (is_wild()) call->state[0] = T;
}

static const reel_rule own_rule = {sizeof(reel_rule), "own", update, .state = {"exp_avg"}};
OPTIONS(optim, lr, weight_decay, clip_norm, momentum);
CALLS_WITH(2, optim, (A(params), is_wild() ? NULL : &own_rule), optim_new);

CALL_WITH(2, optim_group, (O, A(params)), lr, weight_decay, momentum);
CALLS(8, (O), optim_step);
CALLS(1, (O), optim_params, optim_steps, optim_grad_norm, optim_last_grad_norm, asgd_average);
CALLS(1, (O, INT), optim_lr);
CALLS(1, (O, INT, REAL), optim_set_lr);
CALLS(1, (O, REAL), optim_scale_lr, exponential_lr, plateau_lr_step);
CALLS(1, (O, FLAG), optim_track_grad_norm);
CALLS(1, (O, DEVICE), optim_to_device);
CALLS(1, (O, reel_params_at(A(params), 0), NAME), optim_state);
CALLS(1, (O, ENUM), buckets);

CALL(16, whole_step) { take_a_step(O, MAYBE(A(amp))); }

static double factor(void *context, int64_t t, int group) {
    (void)context, (void)t, (void)group;
    meddle();
    return REAL;
}

CALLS(1, (O, INTEGER), warmup_lr);
CALL_WITH(1, cosine_lr, (O, INTEGER), warmup_steps, final_factor);
CALL_WITH(1, cosine_restarts_lr, (O, INTEGER), t_mult, final_factor);
CALL_WITH(1, one_cycle_lr, (O, SIZE), pct_start, div_factor, final_div_factor, base_momentum,
          max_momentum, cycle_momentum, linear, three_phase);
CALL_WITH(1, step_lr, (O, INTEGER), gamma);
CALLS_WITH(1, step_lr, (O, (int64_t[]){INTEGER, SIZE}, any_count(2)), multi_step_lr);
CALL_WITH(1, constant_lr, (O, INTEGER), factor);
CALL_WITH(1, linear_lr, (O, INTEGER), start_factor, end_factor);
CALL_WITH(1, polynomial_lr, (O, INTEGER), power);
CALLS(2, (O, is_wild() ? NULL : factor, NULL), lambda_lr);
CALLS(1, (O, A(schedule), A(schedule)), chained_lr);
CALLS(1, (O, A(schedule), INTEGER, A(schedule)), sequential_lr);
CALLS(1, (O, A(schedule), INTEGER), per_epoch_lr);
CALL_WITH(2, plateau_lr, (O), maximize, absolute, threshold, patience, cooldown, factor, eps,
          min_lr, min_lr_count);

OPTIONS(ema, decay, buffers, update_after_step, warmup, warmup_gamma, warmup_power, min_decay);
CALLS_WITH(1, ema, (A(params)), ema_new);
CALLS(2, (A(ema)), ema_swap, ema_average);

OPTIONS(amp, enabled, model, policy, tile.m, tile.n, tile.k, min_size, master_weights, autocast,
        scaling, init_scale, growth_factor, growth_interval, max_skips);

CALL(6, amp_new) {
    reel_amp_options options = *VARIED(amp);
    options.dtype = one_in(2) ? DTYPE : (reel_dtype)below(REEL_I4 + 1);
    if (one_in(2)) options.model = A(module);
    NOTE(reel_amp_new_with(&options));
}

CALLS(5, (MAYBE(A(amp))), autocast);
CALLS(4, (A(amp), O), amp_step);
CALLS(1, (A(amp)), amp_dtype, amp_scale, amp_skipped, amp_path_count);
CALLS(1, (A(amp), DEVICE), amp_to_device);
CALLS(1, (A(amp), NAME), amp_fp8_scales);
CALLS(2, (A(amp), FLAG), amp_trace);
CALLS(1, (A(amp), INT), amp_path_at);
CALLS(1, (A(amp), DTYPE), amp_products);
CALLS(1, (A(amp), discarded()), amp_print_paths);
CALLS(1, (one_in(2) ? "pure-bf16" : NAME, MAYBE(&(bool){0})), parse_precision);
CALLS(1, (DTYPE, FLAG), precision_name);
CALLS(1, (), policy_new);
CALLS(2, (A(policy), NAME, DTYPE), policy_set_module, policy_set_op);
CALLS(1, (A(policy)), policy_count);
CALLS(1, (A(policy), INT), policy_at);
CALLS(1, (A(policy), discarded()), policy_print);
CALLS(1, (A(policy), PATH), policy_save);
CALLS(1, (PATH), policy_load);

/* It may run on a loader's thread, so it draws nothing. */
static void make_sample(void *context, int64_t index, reel_sample sample) {
    (void)context;
    reel_sample_set(sample, "x", reel_ones(REEL_SHAPE(1 + (index % 4 == 3)), REEL_F32));
    if (index % 8 == 7) reel_sample_get(sample, "absent");
}

#define D A(dataset)
CALLS(2, (T, MAYBE(T)), dataset_of);
CALLS(1, (A(params)), dataset_of_fields);
CALLS(2, (SIZE, is_wild() ? NULL : make_sample, NULL), dataset_from);
CALLS(1, (D, is_wild() ? NULL : make_sample, NULL), dataset_map);
CALLS(1, (D, INTEGER, SIZE), dataset_range);
CALLS(1, ((reel_dataset[]){D, D}, any_count(2)), dataset_concat);
CALLS(1, (D, D), dataset_zip);
CALL(1, dataset_split) { NOTE(reel_dataset_split(D, REAL, (uint64_t)INTEGER).train); }
CALLS(1, (D), dataset_size, dataset_class_count);
CALLS(1, (D, INTEGER), dataset_class_name, dataset_image_path);

OPTIONS(loader, batch_size, seed, sharding, shuffle, drop_last, allow_other_data, weights,
        pad[0].field, pad[0].value, pad[0].lengths, pad[0].padding_mask, pad_multiple, prefetch);
CALLS_WITH(6, loader, (D), loader_new);
CALLS(1, (A(loader)), loader_skip, loader_epoch, loader_batches, loader_steps);
CALLS(1, (reel_loader_next(A(loader)), NAME), batch_field);
CALLS(1, (reel_loader_next(A(loader)), INTEGER, INTEGER), batch_slice);

CALLS(1, (), snapshot_new);
CALLS(5, (A(snapshot), any_object()), snapshot_add);
CALLS(1, (A(snapshot), any_object()), snapshot_changed);
CALLS(4, (A(snapshot)), snapshot_restore);

OPTIONS(checkpoint, model, optim, amp, loader, keep, maximize, background);
CALLS_WITH(2, checkpoint, (PATH), checkpoint_new);
CALLS(2, (A(checkpoint), NAME, any_object()), checkpoint_add, checkpoint_add_per_rank);
CALLS(2, (A(checkpoint)), checkpoint_save, checkpoint_wait, checkpoint_load, checkpoint_resume);
CALLS(2, (A(checkpoint), REAL), checkpoint_save_scored);
CALLS(1, (A(checkpoint), NAME), checkpoint_peek);
CALLS(1, (A(checkpoint), (const char *[]){"model", NAME}, any_count(2)), checkpoint_load_named);

OPTIONS(write, dtype, shard_bytes, compress);
OPTIONS(weights, group, prefix, rename, transpose, ignore, strict);
CALLS_WITH(3, write, (any_object(), PATH), write_tensors);
CALLS_WITH(1, write, ((reel_named_tensor[]){{NAME, T}, {NAME, T}}, any_count(2), PATH),
           write_named);
CALLS_WITH(3, weights, (any_object(), PATH), load_weights);
CALLS_WITH(1, weights, (any_object()), export_weights);
CALLS(1, (PATH), read_tensor, read_tensors, read_idx);
CALLS(3, (PATH), archive_open);
CALLS(1, (A(archive)), archive_count, archive_format);
CALLS(1, (A(archive), INT), archive_at);
CALLS(1, (A(archive), NAME), archive_find, archive_read);
CALLS(1, (A(archive), NAME, INTEGER, INTEGER), archive_read_rows);
