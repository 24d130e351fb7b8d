/* Rows for the trainer, and the tools that run or watch a model. */
#include "tests/api/random_calls/table.h"

static reel_tensor metric(void *context, const reel_prediction *seen) {
    (void)context;
    meddle();
    return is_wild() ? T : seen->output;
}

OPTIONS(metrics, accuracy, top_k, perplexity, class_axis, ignore_index);
OPTIONS(metrics_add, sums);
CALL(2, metrics_new) { NOTE(reel_metrics_new_with(VARIED(metrics))); }
CALLS_WITH(2, metrics_add, (A(metrics), NAME, is_wild() ? NULL : metric), metrics_add);
CALLS(1, (A(metrics)), metrics_compute, metrics_reset, metrics_count);
CALLS(1, (A(metrics), NAME), metrics_value);
CALLS(1, (A(metrics), INT), metrics_name);

reel_tensor batch_loss(void *context, reel_batch batch, reel_loss_details *details) {
    (void)context, (void)details;
    meddle();
    return reel_mean_all(reel_forward(A(module), batch.x));
}

/* A huge count of steps is not wrong, only long. */
static int64_t few(int64_t count) { return count > 3 ? 3 : count; }

OPTIONS(stepper, amp, accumulate, micro_batches, split, undo_updates);

CALL(2, stepper_new) {
    reel_stepper_options options = *VARIED(stepper);
    options.model = A(module);
    options.optim = A(optim);
    options.loader = A(loader);
    options.loss = batch_loss;
    options.backoff = 0;
    options.accumulate = few(options.accumulate);
    NOTE(reel_stepper_new_with(&options));
}

CALL_WITH(4, stepper_step, (A(stepper)), grad_norm);
CALLS(1, (A(stepper), A(optim)), stepper_add_optim);
CALLS(1, (A(stepper), any_object()), stepper_guard);
CALLS(1, (A(stepper)), stepper_device);

static void on_event(void *context, reel_fit_event *event) {
    (void)context, (void)event;
    meddle();
}

OPTIONS(fit, amp, ema, validation, metrics, train_metrics, monitor, patience, plateau, restore_best,
        state, micro_batches, max_loss, check_steps, dry_run);

static const reel_fit_options *plan(reel_fit_options *options) {
    if (options->struct_size != sizeof *options) return NULL;
    options->model = A(module);
    options->optim = is_wild() ? A(optim) : reel_sgd(reel_parameters(options->model), .lr = 0.1);
    options->loader = A(loader);
    options->loss = one_in(2) ? batch_loss : reel_fit_class_loss;
    options->on_step = MAYBE(on_event);
    options->steps = few(INTEGER);
    options->validation_batches = few(INTEGER);
    options->backoff = 0;
    options->progress = false;
    return options;
}

CALL(2, fit) { reel_fit_exit_status(reel_fit_with(plan(VARIED(fit)))); }
CALL(2, validate) { reel_validate_with(plan(VARIED(fit))); }

OPTIONS(stop, budget_seconds, save_seconds);
CALL(1, stop_new) { NOTE(reel_stop_new_with(VARIED(stop))); }
CALLS(1, (A(stop)), stop_request, stop_why);
CALLS(1, (ENUM), stop_reason_name);

OPTIONS(telemetry, log_steps, steps, optim, amp, flops_per_sample);

CALL(2, telemetry_new) {
    reel_telemetry_options options = *VARIED(telemetry);
    options.progress = false;
    NOTE(reel_telemetry_new_with(&options));
}

CALL(2, telemetry_step) { reel_telemetry_step(A(telemetry), .loss = RANK(0), .samples = INTEGER); }
CALL(1, telemetry_batch) { reel_telemetry_batch(A(telemetry), .loss = T, .count = INTEGER); }
CALLS(1, (A(telemetry)), telemetry_finish, telemetry_loss, telemetry_steps);
CALLS(1, (A(telemetry), A(loader)), telemetry_next);
CALLS(1, (A(telemetry), NAME, REAL), telemetry_scalar);
CALLS(1, (A(telemetry), INTEGER), telemetry_set_last_step);

static reel_tensor checked_function(void *context, const reel_tensor *in) {
    (void)context;
    meddle();
    return is_wild() ? T : reel_sin(in[0]);
}

#define DOUBLES reel_set_requires_grad(reel_rand(usual_shape(1), REEL_F64), true)
CALL_WITH(1, check_gradients, (checked_function, NULL, &(reel_tensor){DOUBLES}, any_count(1)), eps,
          atol, rtol, second_order);

static reel_tensor loss_of_model(void *model) {
    meddle();
    return reel_sum_all(reel_forward(model, reel_ones(usual_shape(2), usual_dtype())));
}

OPTIONS(doctor, dtype, amp, headroom, tolerance, gradient_tolerance, state);

CALL(1, doctor) {
    reel_module model = A(module);
    reel_diagnosis_print(reel_doctor_with(model, loss_of_model, model, VARIED(doctor)),
                         discarded());
}

OPTIONS(diff_models, optim_a, optim_b, amp_a, unfused_a, single_step, copy, mode, precision, rtol,
        include, exclude, rename);

CALL(1, diff_models) {
    reel_diff_models_options options = *VARIED(diff_models);
    reel_module model = A(module);
    options.input = RANK(2);
    NOTE(reel_diff_models_with(model, A(module), &options));
}

CALL_WITH(1, record, (A(module), PATH), optim, include, exclude, steps, eval);
CALLS(1, (A(recorder)), record_step, record_stop);
OPTIONS(diff, mode, precision, rtol, atol, include, rename, steps, rank);
CALLS_WITH(1, diff, (PATH, PATH), diff_files);
CALLS(1, (A(diff)), diff_equal);
CALLS(1, (A(diff), ENUM), diff_first);
CALLS(1, (A(diff), discarded(), ENUM), diff_print);
CALLS(1, (PATH), recorded_weights);
CALLS(1, (PATH, INTEGER, INT, INT), recorded_input);

OPTIONS(profile, skip_steps, steps, trace_events);
CALL(1, profile_start) { NOTE(reel_profile_start_with(VARIED(profile))); }
CALLS(1, (A(profile)), profile_stop);
CALLS(1, (A(profile), DEVICE), profile_peak);
CALLS(1, (A(profile), ENUM, &(int){0}), profile_rows);
CALLS(1, (A(profile), ENUM, NAME, ENUM), profile_find);
CALLS(1, (A(profile), discarded(), INT), profile_print);
CALLS(1, (A(profile), PATH), profile_save_trace);
