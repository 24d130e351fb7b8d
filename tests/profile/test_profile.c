/* FLOPs and bytes are checked against figures worked out by hand. */
#include "tests/io/scratch.h"
#include "tests/profile/trace.h"

#include <pthread.h>
#include <unistd.h>

enum { BATCH = 32, IN = 64, HIDDEN = 128, OUT = 16, F32 = 4 };
enum { FIRST = 2 * BATCH * IN * HIDDEN, SECOND = 2 * BATCH * HIDDEN * OUT };

#define RANDOM(...) reel_randn(REEL_SHAPE(__VA_ARGS__), REEL_F32)
#define LEAF(...) reel_set_requires_grad(RANDOM(__VA_ARGS__), true)
#define assert_flops(expected, ...)                          \
    do {                                                     \
        double before = reel_flops();                        \
        __VA_ARGS__;                                         \
        assert_ok();                                         \
        assert_int_equal(reel_flops() - before, (expected)); \
    } while (0)

static reel_tensor total(reel_tensor x) { return reel_sum(x, REEL_ALL_AXES, false); }

TEST(products_and_convolutions_count_only_the_passes_that_run) {
    reel_tensor y;
    assert_flops(2 * 6 * 3 * 4 * 5, y = reel_matmul(LEAF(6, 3, 4), LEAF(6, 4, 5)));
    assert_flops(2 * 2 * 6 * 3 * 4 * 5, reel_backward(total(y)));
    assert_flops(2 * 2 * 3 * 4 * 5,
                 reel_backward(total(reel_linear(RANDOM(3, 4), LEAF(5, 4), LEAF(5)))));
    enum { PLANES = 2 * (2 * 6 * 4 * 4) * (2 * 3 * 3), VOLUMES = 2 * (3 * 3 * 3 * 3) * (2 * 8) };
    assert_flops(3 * PLANES, reel_backward(total(reel_conv2d(LEAF(2, 4, 9, 9), LEAF(6, 2, 3, 3),
                                                             NULL, .stride = 2, .groups = 2))));
    assert_flops(VOLUMES, reel_conv3d(RANDOM(1, 2, 4, 4, 4), RANDOM(3, 2, 2, 2, 2), NULL));
    assert_flops(0, reel_item(total(reel_gelu(RANDOM(9, 9)))));
}

TEST(quantized_and_fp8_products_count_as_plain_ones) {
    reel_tensor packed = reel_quantize(RANDOM(48, 64), REEL_I4);
    assert_flops(2 * 1 * 64 * 48, reel_quantized_linear(RANDOM(1, 64), packed, NULL));
    assert_flops(2 * 2 * 100 * 64 * 48,
                 reel_backward(total(reel_quantized_linear(LEAF(100, 64), packed, NULL))));
    reel_module net =
        reel_sequential(reel_nn_linear(32, 32), reel_nn_linear(32, 32), reel_nn_linear(32, 32));
    reel_amp amp = reel_amp_new(.dtype = REEL_F8_E4M3, .model = net);
    reel_amp_trace(amp, true);
    reel_autocast(amp);
    assert_flops(8 * 2 * 20 * 32 * 32,
                 reel_amp_backward(amp, total(reel_forward(net, RANDOM(20, 32)))));
    assert_true(reel_amp_products(amp, REEL_F8_E4M3) > 0);
}

static int pairs_seen(int queries, int keys, int offset, int window, bool causal) {
    int pairs = 0;
    for (int t = offset; t < offset + queries; t++)
        for (int s = 0; s < keys; s++) pairs += abs(t - s) < window && (!causal || s <= t);
    return pairs;
}

/* A bias with a gradient sends backward through blocks of plain products. */
TEST(attention_counts_the_keys_in_each_window) {
    enum { PER_PAIR = 2 * (2 * 4) * (8 + 16) };
    static const int cases[][5] = {{9, 9, 0, 99, 0}, {9, 9, 0, 99, 1}, {1, 12, 11, 99, 1},
                                   {9, 5, 0, 3, 0},  {4, 12, 6, 3, 1}, {3, 4, 20, 2, 1}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        const int *c = cases[i];
        int forward = PER_PAIR * pairs_seen(c[0], c[1], c[2], c[3], c[4]);
        reel_tensor y, bias = i % 2 ? LEAF(c[0], c[1]) : NULL;
        assert_flops(forward, y = reel_attention(LEAF(2, 4, c[0], 8), LEAF(2, 2, c[1], 8),
                                                 LEAF(2, 2, c[1], 16), .query_offset = c[2],
                                                 .window = c[3], .causal = c[4], .bias = bias));
        assert_flops(2 * forward, reel_backward(total(y)));
    }
}

typedef struct run {
    reel_module net;
    reel_optim optim;
    reel_tensor x;
} run;

static run run_of(reel_module net) {
    return (run){net, reel_adamw(reel_parameters(net)), reel_materialize(RANDOM(BATCH, IN))};
}

/* "0.0" is the first linear, "0.1" a tanh, and "1" the second linear. */
static run new_run(void) {
    return run_of(reel_sequential(
        reel_sequential(reel_nn_linear(IN, HIDDEN, .bias = false), reel_nn_function(reel_tanh)),
        reel_nn_linear(HIDDEN, OUT, .bias = false)));
}

static void take_steps(const run *self, int count) {
    for (int i = 0; i < count; i++) {
        reel_scope scope = reel_scope_open();
        reel_backward(total(reel_forward(self->net, self->x)));
        reel_optim_step(self->optim);
        reel_scope_close(scope);
    }
}

static reel_profile_row row_of(reel_profile profile, reel_profile_view view, const char *name,
                               reel_phase phase) {
    const reel_profile_row *row = reel_profile_find(profile, view, name, phase);
    if (!row) fail_msg("no row for %s in phase %d", name ? name : "any", (int)phase);
    return row ? *row : (reel_profile_row){0};
}

#define OP(name, phase) row_of(profile, REEL_BY_OP, name, REEL_PHASE_##phase)
#define MODULE(name, phase) row_of(profile, REEL_BY_MODULE, name, REEL_PHASE_##phase)
#define PHASE(phase) row_of(profile, REEL_BY_PHASE, NULL, REEL_PHASE_##phase)

TEST(rows_have_the_flops_of_a_window_of_steps) {
    run self = new_run();
    reel_profile profile = reel_profile_start(.skip_steps = 2, .steps = 3);
    take_steps(&self, 7);
    assert_int_equal(OP("linear", FORWARD).calls, 3 * 2);
    assert_int_equal(OP("linear", FORWARD).self.flops, 3 * (FIRST + SECOND));
    assert_int_equal(OP("linear", BACKWARD).self.flops, 3 * (FIRST + 2 * SECOND));
    assert_int_equal(OP("backward", BACKWARD).self.flops, 0);
    assert_int_equal(OP("backward", BACKWARD).total.flops, 3 * (FIRST + 2 * SECOND));
    assert_int_equal(OP("adamw", OPTIMIZER).calls, 3);
    assert_int_equal(MODULE("0.0", BACKWARD).self.flops, 3 * FIRST);
    assert_int_equal(MODULE("1", BACKWARD).self.flops, 3 * 2 * SECOND);
    assert_int_equal(MODULE("1", BACKWARD).calls, 3);
    assert_int_equal(MODULE("0", FORWARD).self.flops, 0);
    assert_int_equal(MODULE("0", FORWARD).total.flops, 3 * FIRST);
    assert_int_equal(MODULE("(model)", FORWARD).total.flops, 3 * (FIRST + SECOND));
    assert_int_equal(PHASE(BACKWARD).total.flops, 3 * (FIRST + 2 * SECOND));
    assert_null(reel_profile_find(profile, REEL_BY_PHASE, NULL, REEL_PHASE_DATA));
}

TEST(recomputation_is_backwards_cost_and_models_are_told_apart) {
    run self = new_run(), other = new_run();
    reel_set_recompute(reel_submodule(self.net, "0"), true);
    reel_profile profile = reel_profile_start();
    take_steps(&self, 1);
    take_steps(&other, 1);
    assert_int_equal(OP("recompute", BACKWARD).total.flops, FIRST);
    assert_int_equal(MODULE("0.0", BACKWARD).self.flops, 2 * FIRST);
    assert_int_equal(MODULE("(model 2).0.0", BACKWARD).self.flops, FIRST);
}

TEST(deferred_work_is_charged_to_the_ops_that_asked_for_it) {
    reel_module net = reel_sequential(reel_nn_function(reel_sin), reel_nn_function(reel_exp),
                                      reel_nn_linear(IN, OUT));
    reel_tensor x = reel_materialize(RANDOM(BATCH, IN));
    reel_profile profile = reel_profile_start();
    reel_no_grad();
    reel_forward(net, x);
    assert_int_equal(OP("fused(sin, exp)", FORWARD).calls, 1);
    assert_int_equal(OP("fused(sin, exp)", FORWARD).self.bytes, BATCH * IN * F32);
    assert_int_equal(OP("exp", FORWARD).self.bytes, 0);
    assert_int_equal(MODULE("1", FORWARD).self.bytes, BATCH * IN * F32);
    assert_int_equal(OP("linear", FORWARD).total.bytes - OP("linear", FORWARD).self.bytes,
                     BATCH * IN * F32);
}

static void sleep_forward(reel_op_call *call) {
    usleep(20000);
    call->out[0] = reel_neg(call->in[0]);
}

static void sleep_backward(reel_op_call *call) {
    usleep(30000);
    call->grad_in[0] = reel_neg(call->grad_out[0]);
}

static reel_tensor sleep_on(reel_tensor x) {
    static const reel_op op = {sizeof op, "sleep", sleep_forward, sleep_backward};
    return reel_apply(&op, NULL, &x, 1);
}

TEST(a_slow_op_shows_in_its_row_and_its_modules) {
    reel_module net = reel_sequential(reel_nn_linear(4, 4), reel_nn_function(sleep_on));
    reel_profile profile = reel_profile_start();
    reel_backward(total(reel_forward(net, RANDOM(4))));
    assert_true(OP("sleep", FORWARD).self.seconds >= 0.02);
    assert_true(OP("sleep", BACKWARD).self.seconds >= 0.03);
    assert_true(MODULE("1", BACKWARD).self.seconds >= 0.03);
    assert_true(MODULE("(model)", FORWARD).total.seconds >= 0.02);
    int count;
    const reel_profile_row *rows = reel_profile_rows(profile, REEL_BY_OP, &count);
    for (int i = 1; i < count; i++) assert_true(rows[i].self.seconds <= rows[i - 1].self.seconds);
}

/* Of any op, or any module, for NULL. */
static int64_t live_bytes(const reel_memory_peak *peak, reel_memory_use use, const char *op,
                          const char *module) {
    int64_t sum = 0;
    for (const reel_live_memory *at = peak->live; at < peak->live + peak->count; at++)
        if (at->use == use && (!op || strcmp(at->made_by.op, op) == 0) &&
            (!module || strcmp(at->made_by.module, module) == 0))
            sum += at->bytes;
    return sum;
}

enum { HOG = 16 << 20 };

static reel_tensor hog(reel_tensor x) {
    reel_materialize(reel_add(reel_zeros(REEL_SHAPE(HOG / F32), REEL_F32), reel_scalar(1)));
    return x;
}

/* Blocks are multiples of an eighth of a power of two, and at least 512 bytes. */
TEST(the_peak_lists_what_was_live_then_though_it_is_freed_now) {
    enum { WEIGHTS = (IN * HIDDEN + HIDDEN * OUT) * F32 };
    run self = run_of(
        reel_sequential(reel_nn_linear(IN, HIDDEN, .bias = false), reel_nn_function(reel_tanh),
                        reel_nn_linear(HIDDEN, OUT, .bias = false), reel_nn_function(hog)));
    reel_add_buffer(self.net, "table", RANDOM(256));
    take_steps(&self, 1);
    reel_reset_peak_memory(REEL_CPU);
    reel_profile profile = reel_profile_start();
    take_steps(&self, 2);
    reel_materialize(RANDOM(1024)); /* born after the peak, and live at the end */
    const reel_memory_peak *peak = reel_profile_peak(profile, REEL_CPU);
    assert_int_equal(peak->bytes, reel_memory(REEL_CPU, REEL_MEMORY_PEAK));
    assert_string_equal(peak->reached_in.module, "3");
    assert_int_equal(peak->live[0].bytes, HOG);
    assert_int_equal(live_bytes(peak, REEL_USE_OTHER, "fused(add)", "3"), HOG);
    assert_int_equal(live_bytes(peak, REEL_USE_PARAMETER, "", ""), WEIGHTS);
    assert_int_equal(live_bytes(peak, REEL_USE_BUFFER, "", ""), 256 * F32);
    assert_int_equal(live_bytes(peak, REEL_USE_GRADIENT, "", ""), WEIGHTS);
    /* Two moments, the counts of steps, and the count of refused ones. */
    assert_int_equal(live_bytes(peak, REEL_USE_OPTIMIZER_STATE, "", ""), 2 * WEIGHTS + 2 * 512);
    assert_int_equal(live_bytes(peak, REEL_USE_SAVED, "fused(tanh)", "1"), BATCH * HIDDEN * F32);
    assert_int_equal(live_bytes(peak, REEL_USE_SAVED, "", ""), BATCH * IN * F32);
    assert_int_equal(live_bytes(peak, REEL_USE_OTHER, "linear", "2"), BATCH * OUT * F32);
    int64_t sum = 0;
    for (int i = 0; i < peak->count; i++) sum += peak->live[i].bytes;
    assert_int_equal(sum, peak->bytes);
    assert_null(reel_profile_peak(profile, REEL_CUDA(0)));
}

TEST(a_profile_can_be_read_after_memory_ran_out) {
    run self = new_run();
    reel_module_to_dtype(self.net, REEL_F64);
    reel_module_to_dtype(self.net, REEL_F32);
    reel_profile profile = reel_profile_start();
    reel_autocast(reel_amp_new(.dtype = REEL_BF16));
    reel_forward(self.net, self.x);
    reel_set_memory_limit(REEL_CPU, HOG / 2);
    reel_materialize(RANDOM(HOG / 16));
    hog(NULL);
    const reel_memory_peak *peak = reel_profile_peak(profile, REEL_CPU);
    assert_int_equal(live_bytes(peak, REEL_USE_PARAMETER, NULL, NULL), (IN + OUT) * HIDDEN * F32);
    assert_int_equal(live_bytes(peak, REEL_USE_WEIGHT_COPY, "linear", "0.0"), IN * HIDDEN * 2);
    assert_int_equal(reel_profile_save_trace(profile, "trace.json"), REEL_OK);
    assert_error(REEL_ERROR_MEMORY, "out of memory");
    reel_set_memory_limit(REEL_CPU, SIZE_MAX);
    assert_int_equal(read_trace("trace.json")->most_bytes, peak->bytes);
}

/* Norms with residuals, attention and dropout, in bf16: all that has a shortcut to lose. */
static reel_tensor trained_transformer(size_t *peak) {
    reel_scope scope = reel_scope_open();
    reel_seed(1);
    reel_reset_peak_memory(REEL_CPU);
    size_t before = reel_memory(REEL_CPU, REEL_MEMORY_LIVE);
    run self = run_of(
        reel_nn_transformer_encoder_layer(IN, 4, .dim_feedforward = HIDDEN, .norm_first = true));
    self.x = reel_set_requires_grad(RANDOM(2, 8, IN), true);
    reel_autocast(reel_amp_new(.dtype = REEL_BF16));
    take_steps(&self, 3);
    *peak = reel_memory(REEL_CPU, REEL_MEMORY_PEAK) - before;
    return reel_scope_return(scope, reel_materialize(reel_grad(self.x)));
}

TEST(no_bit_and_no_byte_of_the_run_changes) {
    size_t plain_peak, profiled_peak;
    reel_tensor plain = trained_transformer(&plain_peak);
    reel_profile profile = reel_profile_start();
    assert_same_bits(trained_transformer(&profiled_peak), plain);
    assert_int_equal(profiled_peak, plain_peak);
    assert_int_equal(OP("attention", BACKWARD).calls, 3);
}

static void *train_alone(void *unused) {
    reel_scope scope = reel_scope_open();
    run self = new_run();
    take_steps(&self, 5);
    reel_scope_close(scope);
    return unused;
}

TEST(threads_data_and_checkpoints_are_covered) {
    reel_profile profile = reel_profile_start();
    pthread_t threads[2];
    for (int i = 0; i < 2; i++) pthread_create(&threads[i], NULL, train_alone, NULL);
    reel_scope scope = reel_scope_open();
    reel_loader loader = reel_loader_new(reel_dataset_of(RANDOM(64, 2), NULL), .prefetch = 1);
    for (int i = 0; i < 3; i++) reel_loader_next(loader);
    reel_checkpoint_save(reel_checkpoint_new("run.h5", .loader = loader));
    reel_scope_close(scope);
    for (int i = 0; i < 2; i++) pthread_join(threads[i], NULL);
    assert_int_equal(OP("linear", FORWARD).self.flops, 2 * 5 * (FIRST + SECOND));
    assert_int_equal(OP("loader_next", DATA).calls, 3);
    assert_true(OP("prefetch", DATA).calls > 0);
    assert_int_equal(OP("checkpoint_save", CHECKPOINTS).calls, 1);
    reel_profile_save_trace(profile, "trace.json");
    assert_int_equal(read_trace("trace.json")->tracks, 4);
}

TEST(the_trace_nests_modules_ops_and_kernels) {
    run self = new_run();
    reel_profile profile = reel_profile_start();
    take_steps(&self, 2);
    assert_int_equal(reel_profile_save_trace(profile, "trace.json"), REEL_OK);
    const char *lines = read_trace("trace.json")->lines;
    assert_int_equal(count_lines(lines, "(model)>0>0.0>linear>matmul"), 2);
    assert_int_equal(count_lines(lines, "(model)>1>linear>fused(tanh)>map"), 2);
    assert_int_equal(count_lines(lines, "backward>(model)"), 2);
    assert_int_equal(count_lines(lines, "backward>(model)>1>linear>matmul"), 2 * 2);
    assert_int_equal(count_lines(lines, "backward>(model)>0>0.0>linear>matmul"), 2);
    assert_int_equal(count_lines(lines, "adamw>update"), 2);
}

TEST(a_full_trace_stays_valid_and_the_rows_go_on) {
    run self = new_run();
    reel_profile profile = reel_profile_start(.trace_events = 5);
    take_steps(&self, 4);
    assert_int_equal(OP("adamw", OPTIMIZER).calls, 4);
    reel_profile_save_trace(profile, "trace.json");
    const trace *found = read_trace("trace.json");
    assert_int_equal(found->events, 5);
    assert_true(found->dropped > 0);
}

static void pass_on(reel_op_call *call) { call->out[0] = reel_neg(call->in[0]); }

TEST(any_name_gives_valid_json_and_a_harmless_table) {
    char very_long[2000] = "";
    memset(very_long, '"', sizeof very_long - 1);
    const char *names[] = {"a\"b\\c\n\x1b[2J\xff\xc3\xa9%s", very_long};
    reel_tensor x = reel_materialize(RANDOM(2));
    reel_profile profile = reel_profile_start();
    for (int i = 0; i < 2; i++)
        x = reel_apply(&(reel_op){sizeof(reel_op), names[i], pass_on}, NULL, &x, 1);
    reel_materialize(x);
    reel_profile_save_trace(profile, "trace.json");
    assert_int_equal(
        count_lines(read_trace("trace.json")->lines, "a\"b\\c\\x0a\\x1b[2J\\xff\xc3\xa9%s"), 1);
    FILE *stream = fopen("table.txt", "w");
    assert_int_equal(reel_profile_print(profile, stream, 2), REEL_OK);
    fclose(stream);
    const char *table = (const char *)read_file("table.txt").data;
    assert_null(strchr(table, '\x1b'));
    assert_non_null(strstr(table, "\n(and 1 more)\n"));
}

static reel_profile stopped_within;

static reel_tensor swap_profiles(reel_tensor x) {
    reel_profile_stop(stopped_within);
    stopped_within = reel_profile_start();
    reel_retain(stopped_within);
    return reel_tanh(x);
}

TEST(a_profile_may_start_and_stop_inside_a_module) {
    run self = run_of(reel_sequential(reel_nn_linear(IN, HIDDEN), reel_nn_function(swap_profiles),
                                      reel_nn_linear(HIDDEN, OUT)));
    reel_profile profile = stopped_within = reel_profile_start();
    take_steps(&self, 1);
    assert_int_equal(MODULE("(model)", FORWARD).total.flops, FIRST);
    reel_profile_save_trace(profile, "trace.json");
    assert_int_equal(count_lines(read_trace("trace.json")->lines, "(model)>1"), 1);
    profile = stopped_within;
    assert_int_equal(OP("linear", FORWARD).self.flops, SECOND);
    assert_int_equal(OP("linear", BACKWARD).self.flops, FIRST + 2 * SECOND);
    reel_release(profile);
}

TEST(misuse_is_an_error_and_a_failed_write_does_not_stick) {
    reel_profile_start(.steps = 0);
    assert_error(REEL_ERROR_ARGUMENT, "1 or more");
    reel_profile_start(.trace_events = -1);
    assert_error(REEL_ERROR_ARGUMENT, "events");
    reel_profile profile = reel_profile_start();
    reel_profile_start();
    assert_error(REEL_ERROR_ARGUMENT, "one is running");
    reel_matmul(RANDOM(2, 3), RANDOM(3, 4));
    assert_int_equal(reel_profile_save_trace(profile, "absent/trace.json"), REEL_ERROR_IO);
    write_file("kept.txt", text_bytes("kept"));
    FILE *read_only = fopen("kept.txt", "r");
    assert_int_equal(reel_profile_print(profile, read_only, 5), REEL_ERROR_IO);
    fclose(read_only);
    assert_ok();
    assert_int_equal(OP("matmul", FORWARD).self.flops, 2 * 2 * 3 * 4);
    reel_profile_print(profile, NULL, 5);
    assert_error(REEL_ERROR_ARGUMENT, "NULL");
    reel_profile_find(profile, (reel_profile_view)7, NULL, REEL_PHASE_FORWARD);
    assert_error(REEL_ERROR_ARGUMENT, "reel_profile_view");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(products_and_convolutions_count_only_the_passes_that_run),
        CASE(quantized_and_fp8_products_count_as_plain_ones),
        CASE(attention_counts_the_keys_in_each_window),
        CASE(rows_have_the_flops_of_a_window_of_steps),
        CASE(recomputation_is_backwards_cost_and_models_are_told_apart),
        CASE(deferred_work_is_charged_to_the_ops_that_asked_for_it),
        CASE(a_slow_op_shows_in_its_row_and_its_modules),
        CASE(the_peak_lists_what_was_live_then_though_it_is_freed_now),
        FILE_CASE(a_profile_can_be_read_after_memory_ran_out),
        CASE(no_bit_and_no_byte_of_the_run_changes),
        FILE_CASE(threads_data_and_checkpoints_are_covered),
        FILE_CASE(the_trace_nests_modules_ops_and_kernels),
        FILE_CASE(a_full_trace_stays_valid_and_the_rows_go_on),
        FILE_CASE(any_name_gives_valid_json_and_a_harmless_table),
        FILE_CASE(a_profile_may_start_and_stop_inside_a_module),
        FILE_CASE(misuse_is_an_error_and_a_failed_write_does_not_stick),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
