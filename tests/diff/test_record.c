/* What a recording holds, and that making one leaves the run alone. */
#include "diff/recording.h"
#include "tests/io/scratch.h"

#include <fcntl.h>
#include <malloc.h>
#include <pthread.h>
#include <string.h>
#include <sys/resource.h>

static const rl_trace *step_of(const char *path, int64_t step) {
    const rl_trace *trace = rl_recording_trace(rl_recording_open(path), step);
    assert_ok();
    return trace;
}

#define FIND(trace, ...) rl_trace_find(trace, &(rl_trace_entry){__VA_ARGS__})
#define VALUE(trace, ...) value_of(trace, FIND(trace, __VA_ARGS__))
static reel_tensor value_of(const rl_trace *trace, const rl_trace_entry *entry) {
    assert_non_null(entry);
    return rl_trace_value(trace, entry);
}

/* Such as "input:fc output:fc", for one phase. */
static const char *outline(const rl_trace *trace, rl_phase phase) {
    static char text[2048];
    size_t length = 0;
    for (int i = 0; i < trace->entries.count; i++) {
        const rl_trace_entry *entry = &trace->entries.items[i];
        bool is_named = entry->role >= RL_ROLE_PARAMETER_GRAD;
        if (entry->phase == phase)
            length += (size_t)snprintf(text + length, sizeof text - length, " %s:%s%s%s",
                                       rl_role_name(entry->role), entry->module,
                                       is_named ? "." : "", is_named ? entry->name : "");
    }
    return length ? text + 1 : "";
}

static reel_module scaling(double factor) {
    return reel_nn_linear(1, 1, .weight = TENSOR(REEL_F32, REEL_SHAPE(1, 1), factor),
                          .bias = false);
}

static reel_tensor leaf(double value) {
    return reel_set_requires_grad(TENSOR(REEL_F32, REEL_SHAPE(1, 1), value), true);
}

TEST(a_step_is_recorded_in_the_order_of_execution) {
    reel_module net = reel_sequential(scaling(2), reel_nn_relu(), scaling(3));
    reel_optim sgd = reel_sgd(reel_parameters(net), .lr = 0.5, .momentum = 0.9);
    reel_recorder recorder = reel_record(net, "run.h5", .optim = sgd);
    reel_backward(reel_mul(reel_forward(net, leaf(5)), reel_scalar(7)));
    reel_optim_step(sgd);
    assert_int_equal(reel_record_step(recorder), REEL_OK);

    const rl_trace *t = step_of("run.h5", 0);
    assert_string_equal(outline(t, RL_START), "parameter:0.weight parameter:2.weight");
    assert_string_equal(outline(t, RL_FORWARD),
                        "input: input:0 output:0 input:1 output:1 input:2 output:2 output:");
    assert_string_equal(outline(t, RL_BACKWARD),
                        "output_grad: output_grad:2 parameter_grad:2.weight input_grad:2 "
                        "output_grad:1 input_grad:1 output_grad:0 parameter_grad:0.weight "
                        "input_grad:0 input_grad:");
    assert_string_equal(FIND(t, RL_FORWARD, RL_ROLE_OUTPUT, "1", "0")->kind, "ReLU");
    assert_values(VALUE(t, RL_START, RL_ROLE_PARAMETER, "0", "weight"), 0, 2);
    assert_values(VALUE(t, RL_FORWARD, RL_ROLE_OUTPUT, "", "0"), 0, 30);
    assert_values(VALUE(t, RL_BACKWARD, RL_ROLE_OUTPUT_GRAD, "0", "0"), 0, 21);
    assert_values(VALUE(t, RL_BACKWARD, RL_ROLE_INPUT_GRAD, "0", "0"), 0, 42);
    assert_values(VALUE(t, RL_BACKWARD, RL_ROLE_PARAMETER_GRAD, "2", "weight"), 0, 70);
    assert_values(VALUE(t, RL_UPDATE, RL_ROLE_OPTIMIZER_STATE, "2", "weight.momentum_buffer"), 0,
                  70);
    assert_values(VALUE(t, RL_UPDATE, RL_ROLE_PARAMETER, "2", "weight"), 0, 3 - 35);
}

TEST(a_second_run_can_begin_from_a_recording) {
    reel_module net = reel_sequential(scaling(2), reel_nn_batch_norm(1));
    reel_recorder recorder = reel_record(net, "run.h5", .optim = reel_sgd(reel_parameters(net)));
    reel_eval(net);
    for (int x = 0; x < 4; x++) {
        reel_forward(net, leaf(x));
        reel_init_constant(reel_module_tensor(net, "0.weight"), 9);
        if (x % 2) reel_record_step(recorder);
    }
    reel_params weights = reel_recorded_weights("run.h5");
    reel_params_assign(reel_parameters(net), weights);
    assert_values(reel_module_tensor(net, "0.weight"), 0, 2);
    assert_values(reel_params_get(weights, "1.running_var"), 0, 1);
    assert_values(reel_recorded_input("run.h5", 1, 1, 0), 0, 3);
    reel_recorded_input("run.h5", 1, 2, 0);
    assert_error(REEL_ERROR_ARGUMENT, "no input 0 in call 2");
    reel_recorded_input("run.h5", 2, 0, 0);
    assert_error(REEL_ERROR_ARGUMENT, "has 2 steps");
}

/* (a, b) to (a b, a b + a): the second output is made from the first. */
static void mix(void *self, const reel_tensor *in, reel_tensor *out) {
    (void)self;
    out[0] = reel_mul(in[0], in[1]);
    out[1] = reel_add(out[0], in[0]);
}

TEST(a_gradient_is_only_what_crosses_the_call) {
    reel_module net =
        reel_module_new("Mix", NULL, 0, .forward_many = mix, .inputs = 2, .outputs = 2);
    reel_recorder recorder = reel_record(net, "run.h5");
    reel_tensor a = reel_neg(leaf(-2)), before = reel_mul(a, reel_scalar(1000)), out[2], same[2];
    reel_forward_many(net, (reel_tensor[]){a, leaf(3)}, 2, out, 2);
    reel_forward_many(net, (reel_tensor[]){a, a}, 2, same, 2);
    reel_backward(
        reel_add(reel_add(before, same[0]), reel_add(reel_mul(out[0], reel_scalar(10)), out[1])));
    reel_record_stop(recorder);

    const rl_trace *t = step_of("run.h5", 0);
    assert_values(VALUE(t, RL_BACKWARD, RL_ROLE_OUTPUT_GRAD, "", "0"), 0, 10);
    assert_values(VALUE(t, RL_BACKWARD, RL_ROLE_OUTPUT_GRAD, "", "1"), 0, 1);
    assert_values(VALUE(t, RL_BACKWARD, RL_ROLE_INPUT_GRAD, "", "0"), 0, 11 * 3 + 1);
    assert_values(VALUE(t, RL_BACKWARD, RL_ROLE_INPUT_GRAD, "", "1"), 0, 11 * 2);
    assert_values(VALUE(t, RL_BACKWARD, RL_ROLE_INPUT_GRAD, "", "0", .call = 1), 0, 2 * 2);
    assert_null(FIND(t, RL_FORWARD, RL_ROLE_INPUT, "", "1", .call = 1));
    assert_null(FIND(t, RL_BACKWARD, RL_ROLE_OUTPUT_GRAD, "", "1", .call = 1));
}

static reel_tensor doubling_up_to_eight(void *self, reel_tensor x) {
    (void)self;
    x = reel_add(x, x);
    return reel_item(x) < 8 ? reel_forward(reel_running_module(), x) : x;
}

TEST(a_module_may_call_itself) {
    reel_module net = reel_module_new("Doubling", NULL, 0, .forward = doubling_up_to_eight);
    reel_recorder recorder = reel_record(net, "run.h5");
    reel_backward(reel_forward(net, leaf(1)));
    reel_record_step(recorder);
    const rl_trace *t = step_of("run.h5", 0);
    for (int call = 0; call < 3; call++) {
        assert_values(VALUE(t, RL_FORWARD, RL_ROLE_INPUT, "", "0", call), 0, 1 << call);
        assert_values(VALUE(t, RL_BACKWARD, RL_ROLE_INPUT_GRAD, "", "0", call), 0, 8 >> call);
    }
}

TEST(shared_modules_tied_weights_and_micro_batches_are_counted) {
    reel_module twice = scaling(2);
    reel_module tied =
        reel_nn_linear(1, 1, .weight = reel_module_tensor(twice, "weight"), .bias = false);
    reel_module net = reel_sequential(twice, reel_nn_identity(), twice, tied);
    reel_set_recompute(net, true);
    reel_recorder recorder = reel_record(net, "run.h5");
    for (int x = 1; x <= 2; x++) reel_backward(reel_forward(net, leaf(x)));
    reel_record_step(recorder);

    const rl_trace *t = step_of("run.h5", 0);
    assert_values(VALUE(t, RL_FORWARD, RL_ROLE_OUTPUT, "0", "0", .call = 3), 0, 8);
    assert_null(FIND(t, RL_FORWARD, RL_ROLE_OUTPUT, "0", "0", .call = 4));
    assert_values(VALUE(t, RL_BACKWARD, RL_ROLE_INPUT_GRAD, "0", "0", .call = 1), 0, 4);
    assert_values(VALUE(t, RL_BACKWARD, RL_ROLE_INPUT_GRAD, "1", "0", .call = 1), 0, 4);
    assert_values(VALUE(t, RL_BACKWARD, RL_ROLE_PARAMETER_GRAD, "0", "weight"), 0, 12);
    assert_values(VALUE(t, RL_BACKWARD, RL_ROLE_PARAMETER_GRAD, "0", "weight", .pass = 1), 0, 24);
    assert_string_equal(outline(t, RL_UPDATE), "parameter:0.weight");
}

TEST(gradients_are_free_of_the_loss_scale_and_a_skipped_step_says_so) {
    reel_module net = reel_sequential(scaling(2), scaling(3));
    reel_optim adam = reel_adam(reel_parameters(net));
    reel_amp amp = reel_amp_new(.dtype = REEL_F16);
    reel_recorder recorder = reel_record(net, "run.h5", .optim = adam);
    reel_autocast(amp);
    for (int step = 0; step < 2; step++) {
        reel_tensor y = reel_cast(reel_forward(net, leaf(1)), REEL_F32);
        reel_amp_backward(amp, reel_mul(y, reel_scalar(step ? 0x1p-30 : 1)));
        reel_amp_step(amp, adam);
        reel_record_step(recorder);
    }
    const rl_trace *skipped = step_of("run.h5", 0), *t = step_of("run.h5", 1);
    assert_true(skipped->skipped && !t->skipped && t->precision == REEL_F16);
    assert_string_equal(outline(skipped, RL_UPDATE), "parameter:0.weight parameter:1.weight");
    assert_int_equal(reel_dtype_of(VALUE(t, RL_FORWARD, RL_ROLE_OUTPUT, "0", "0")), REEL_F16);
    const rl_trace_entry *small = FIND(t, RL_BACKWARD, RL_ROLE_OUTPUT_GRAD, "0", "0");
    assert_values(value_of(t, small), 0, 3 * 0x1p-30);
    assert_true(small->dtype == REEL_F16 && small->loss_scale == 32768);
    assert_values(VALUE(t, RL_UPDATE, RL_ROLE_OPTIMIZER_STATE, "0", "weight.step"), 0, 1);
}

static void *call_once(void *model) {
    reel_scope scope = reel_scope_open();
    reel_backward(reel_forward(model, leaf(1)));
    reel_scope_close(scope);
    return NULL;
}

TEST(frozen_parts_validation_and_other_threads) {
    reel_module net = reel_sequential(scaling(2), scaling(3));
    reel_freeze(reel_parameters(reel_submodule(net, "0")));
    reel_recorder all = reel_record(net, "all.h5"),
                  training = reel_record(net, "training.h5", .eval = false);
    reel_backward(reel_forward(net, reel_detach(leaf(1))));
    pthread_t other;
    assert_true(pthread_create(&other, NULL, call_once, net) == 0 &&
                pthread_join(other, NULL) == 0);
    reel_no_grad();
    reel_eval(net);
    reel_forward(net, leaf(4));
    reel_record_step(all);
    reel_record_step(training);

    const rl_trace *t = step_of("all.h5", 0);
    assert_string_equal(outline(t, RL_BACKWARD),
                        "output_grad: output_grad:1 parameter_grad:1.weight");
    assert_values(VALUE(t, RL_FORWARD, RL_ROLE_OUTPUT, "", "0", .call = 1), 0, 24);
    assert_true(FIND(t, RL_FORWARD, RL_ROLE_INPUT, "", "0", .call = 1)->in_eval);
    assert_string_equal(outline(step_of("training.h5", 0), RL_FORWARD),
                        "input: input:0 output:0 input:1 output:1 output:");
}

TEST(patterns_choose_and_steps_limit_and_two_optimizers_are_listed) {
    reel_module net =
        reel_sequential(scaling(2), reel_sequential(reel_nn_linear(1, 1), scaling(3)));
    reel_optim sgd = reel_sgd(reel_parameters(reel_submodule(net, "0")));
    reel_optim lion = reel_lion(reel_parameters(reel_submodule(net, "1")));
    reel_recorder recorder = reel_record(net, "run.h5", .optim = sgd, .second_optim = lion,
                                         .include = "1", .exclude = "1.1 *.bias", .steps = 2);
    for (int step = 0; step < 3; step++) {
        reel_backward(reel_forward(net, leaf(1)));
        reel_optim_step(lion);
        assert_int_equal(reel_record_step(recorder), REEL_OK);
    }
    assert_int_equal(rl_recording_open("run.h5")->steps, 2);
    const rl_trace *t = step_of("run.h5", 1);
    assert_string_equal(outline(t, RL_FORWARD),
                        "input: input:1 input:1.0 output:1.0 output:1 output:");
    assert_string_equal(outline(t, RL_UPDATE), "optimizer_state:1.0.weight.step "
                                               "optimizer_state:1.0.weight.exp_avg "
                                               "parameter:1.0.weight");
}

/* It has dropout, attention, ReLUs that a Sequential joins to their layers, and a recomputed part.
 */
static reel_params weights_after_training(reel_dtype dtype, bool records) {
    reel_seed(5);
    reel_module layer =
        reel_nn_transformer_encoder_layer(8, 2, .dim_feedforward = 16, .norm_first = true);
    reel_module inner = reel_sequential(reel_nn_linear(8, 8), reel_nn_relu(), layer, layer);
    reel_module net =
        reel_sequential(reel_nn_batch_norm(4), reel_nn_relu(), inner, reel_nn_lstm(8, 8));
    reel_set_recompute(inner, true);
    reel_optim adamw = reel_adamw(reel_parameters(net), .clip_norm = 1);
    reel_amp amp = reel_amp_new(.dtype = dtype, .init_scale = 64);
    reel_recorder recorder = records ? reel_record(net, "run.h5", .optim = adamw) : NULL;
    for (int step = 0; step < 3; step++) {
        reel_scope scope = reel_scope_open();
        reel_autocast(amp);
        for (int micro = 0; micro < 2; micro++) {
            reel_tensor x = reel_randn(REEL_SHAPE(3, 4, 8), REEL_F32);
            reel_amp_backward(amp, reel_mse_loss(reel_forward(net, x), x));
        }
        assert_true(reel_amp_step(amp, adamw));
        if (records) reel_record_step(recorder);
        reel_scope_close(scope);
    }
    reel_params all = reel_parameters(net);
    reel_params_extend(all, "buffers", reel_buffers(net));
    return all;
}

TEST(recording_changes_no_bit) {
    static const reel_dtype dtypes[] = {REEL_F32, REEL_F16, REEL_BF16};
    for (int i = 0; i < RL_COUNT(dtypes); i++) {
        reel_params plain = weights_after_training(dtypes[i], false);
        reel_params recorded = weights_after_training(dtypes[i], true);
        for (int j = 0; j < reel_params_count(plain); j++)
            assert_same_bits(reel_params_at(plain, j), reel_params_at(recorded, j));
    }
}

static void record_steps(reel_recorder recorder, reel_module net, int count, reel_status outcome) {
    for (int step = 0; step < count; step++) {
        reel_scope scope = reel_scope_open();
        reel_backward(reel_forward(net, leaf(step)));
        assert_int_equal(reel_record_step(recorder), outcome);
        assert_int_equal(reel_scope_close(scope), REEL_OK);
    }
}

TEST(memory_does_not_grow_with_the_steps) {
    enum { STEPS = 100 };
    reel_module net = scaling(2);
    reel_recorder recorder = reel_record(net, "run.h5");
    record_steps(recorder, net, STEPS, REEL_OK);
    size_t tensors = reel_memory(REEL_CPU, REEL_MEMORY_LIVE), heap = mallinfo2().uordblks;
    record_steps(recorder, net, STEPS, REEL_OK);
    assert_int_equal(reel_memory(REEL_CPU, REEL_MEMORY_LIVE), tensors);
    /* HDF5's lists of free blocks may grow a little. */
    assert_true(mallinfo2().uordblks < heap + (size_t)STEPS * 1024);
    assert_values(VALUE(step_of("run.h5", 2 * STEPS - 1), RL_FORWARD, RL_ROLE_INPUT, "", "0"), 0,
                  STEPS - 1);
}

TEST(a_failed_write_stops_the_recorder_and_keeps_the_run_and_the_earlier_steps) {
    struct rlimit old;
    assert_int_equal(getrlimit(RLIMIT_FSIZE, &old), 0);
    reel_module net = scaling(2);
    for (size_t room = 0; room < 3000; room += 500) {
        reel_recorder recorder = reel_record(net, "run.h5");
        record_steps(recorder, net, 2, REEL_OK);
        bytes before = read_file("run.h5");
        assert_int_equal(
            setrlimit(RLIMIT_FSIZE, &(struct rlimit){before.size + room, old.rlim_max}), 0);
        reel_backward(reel_forward(net, leaf(1)));
        reel_status outcome = reel_record_step(recorder);
        assert_int_equal(setrlimit(RLIMIT_FSIZE, &old), 0);
        assert_int_equal(outcome, REEL_ERROR_IO);
        record_steps(recorder, net, 1, REEL_ERROR_IO);
        assert_int_equal(reel_record_stop(recorder), REEL_ERROR_IO);
        assert_true(file_holds("run.h5", before));
    }
}

static reel_tensor failing(reel_tensor x) { return reel_reshape(x, REEL_SHAPE(7)); }

static void count_warning(void *count, reel_log_level level, const char *message) {
    *(int *)count += level == REEL_LOG_WARNING && strstr(message, "lacks '0.lora_A'");
}

TEST(what_is_added_to_the_model_later_gets_one_warning) {
    static int warnings;
    reel_module net = reel_sequential(scaling(2));
    reel_recorder recorder = reel_record(net, "run.h5");
    reel_set_logger(count_warning, &warnings);
    record_steps(recorder, net, 1, REEL_OK);
    assert_int_equal(warnings, 0);
    reel_add_lora(net);
    record_steps(recorder, net, 2, REEL_OK);
    assert_int_equal(warnings, 1);
}

static reel_dtype precision_under(reel_amp amp, reel_module net) {
    reel_scope scope = reel_scope_open();
    reel_autocast(amp);
    record_steps(reel_record(net, "run.h5"), net, 1, REEL_OK);
    reel_scope_close(scope);
    return step_of("run.h5", 0)->precision;
}

TEST(a_steps_precision_is_the_narrowest_that_the_amp_applies) {
    reel_module net = reel_sequential(scaling(2), scaling(3));
    reel_policy policy = reel_policy_new();
    reel_policy_set_module(policy, "1", REEL_F8_E4M3);
    reel_amp mixed = reel_amp_new(.dtype = REEL_BF16, .model = net, .policy = policy);
    assert_int_equal(precision_under(mixed, net), REEL_F8_E4M3);
    assert_int_equal(precision_under(reel_amp_new(.dtype = REEL_F16, .autocast = false), net),
                     precision_under(NULL, net));
}

TEST(the_step_in_which_a_run_fails_is_kept) {
    reel_scope scope = reel_scope_open();
    reel_module net = reel_sequential(scaling(2), reel_nn_function(failing));
    reel_recorder recorder = reel_record(net, "run.h5");
    reel_forward(net, leaf(1));
    assert_int_equal(reel_record_step(recorder), REEL_ERROR_SHAPE);
    reel_scope_close(scope);
    assert_error(REEL_ERROR_SHAPE, "in module 1");
    assert_string_equal(outline(step_of("run.h5", 0), RL_FORWARD),
                        "input: input:0 output:0 input:1");
}

TEST(a_mistake_in_the_call_replaces_no_file) {
    reel_module net = scaling(2);
    write_file("run.h5", text_bytes("old"));
    reel_record(net, "run.h5", .include = "fc");
    assert_error(REEL_ERROR_ARGUMENT, "\"fc\" to include matches nothing");
    reel_record(net, "run.h5", .optim = reel_sgd(reel_parameters(scaling(1))));
    assert_error(REEL_ERROR_ARGUMENT, "trains none");
    reel_optim sgd = reel_sgd(reel_parameters(net));
    reel_record(net, "run.h5", .optim = sgd, .second_optim = sgd);
    assert_error(REEL_ERROR_ARGUMENT, "two optimizers train 'weight'");
    reel_record(net, "run.h5", .steps = 0);
    assert_error(REEL_ERROR_ARGUMENT, ".steps");
    reel_record(NULL, "run.h5");
    assert_error(REEL_ERROR_HANDLE, "module");
    reel_record(net, "absent/run.h5");
    assert_error(REEL_ERROR_IO, "absent/run.h5");
    reel_backward(reel_forward(net, leaf(1)));
    assert_true(file_holds("run.h5", text_bytes("old")));
}

/* A file of one entry, with `odd` in place of the sound attribute of its name. */
static void read_foreign(double version, const char *name, rl_attribute odd) {
    rl_attribute given[] = {
        {"phase", "forward"}, {"role", "output"}, {"module", "fc"}, {"name", "0"}, {"call"}};
    for (int i = 0; i < RL_COUNT(given); i++)
        if (strcmp(given[i].name, odd.name) == 0) given[i] = odd;
    rl_file file = {open("foreign.h5", O_RDWR | O_CREAT | O_TRUNC, 0600), "foreign.h5"};
    rl_hdf5 *hdf5 = rl_hdf5_create(&file, 0);
    rl_hdf5_add_attributes(hdf5, "/", &(rl_attribute){"reel_recording", .number = version}, 1);
    rl_hdf5_add_tensor(hdf5, name, VECTOR(1));
    rl_hdf5_add_attributes(hdf5, name, given, RL_COUNT(given));
    assert_true(rl_hdf5_close(hdf5));
    rl_file_close(&file);
    rl_recording_trace(rl_recording_open("foreign.h5"), 0);
}

TEST(a_file_that_breaks_the_format_is_refused_with_the_cause) {
    read_foreign(1, "steps/0/0", (rl_attribute){""});
    assert_ok();
    read_foreign(0, "steps/0/0", (rl_attribute){""});
    assert_error(REEL_ERROR_FORMAT, "not a recording");
    read_foreign(2, "steps/0/0", (rl_attribute){""});
    assert_error(REEL_ERROR_FORMAT, "version 2");
    read_foreign(1, "steps/1/0", (rl_attribute){""});
    assert_error(REEL_ERROR_FORMAT, "steps/0");
    read_foreign(1, "steps/0/fc", (rl_attribute){""});
    assert_error(REEL_ERROR_FORMAT, "must begin with its place");
    read_foreign(1, "steps/0/0", (rl_attribute){"role", "outptu"});
    assert_error(REEL_ERROR_FORMAT, "unknown role 'outptu'");
    read_foreign(1, "steps/0/0", (rl_attribute){"role", "input_grad"});
    assert_error(REEL_ERROR_FORMAT, "the phase 'forward' does not have");
    read_foreign(1, "steps/0/0", (rl_attribute){"name", .number = 0});
    assert_error(REEL_ERROR_FORMAT, "string attribute 'name'");
    read_foreign(1, "steps/0/0", (rl_attribute){"call", .number = -1});
    assert_error(REEL_ERROR_FORMAT, "'call'", "must be a count");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        FILE_CASE(a_step_is_recorded_in_the_order_of_execution),
        FILE_CASE(a_second_run_can_begin_from_a_recording),
        FILE_CASE(a_gradient_is_only_what_crosses_the_call),
        FILE_CASE(a_module_may_call_itself),
        FILE_CASE(shared_modules_tied_weights_and_micro_batches_are_counted),
        FILE_CASE(gradients_are_free_of_the_loss_scale_and_a_skipped_step_says_so),
        FILE_CASE(frozen_parts_validation_and_other_threads),
        FILE_CASE(patterns_choose_and_steps_limit_and_two_optimizers_are_listed),
        FILE_CASE(recording_changes_no_bit),
        FILE_CASE(memory_does_not_grow_with_the_steps),
        FILE_CASE(a_failed_write_stops_the_recorder_and_keeps_the_run_and_the_earlier_steps),
        FILE_CASE(what_is_added_to_the_model_later_gets_one_warning),
        FILE_CASE(a_steps_precision_is_the_narrowest_that_the_amp_applies),
        FILE_CASE(the_step_in_which_a_run_fails_is_kept),
        FILE_CASE(a_mistake_in_the_call_replaces_no_file),
        FILE_CASE(a_file_that_breaks_the_format_is_refused_with_the_cause),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
