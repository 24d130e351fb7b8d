/* A policy's list, its file, and which override an op obeys. */
#include "tests/io/scratch.h"

#include <math.h>
#include <string.h>

static reel_policy keeping(const char *pattern) {
    reel_policy policy = reel_policy_new();
    reel_policy_set_module(policy, pattern, REEL_F32);
    return policy;
}

static reel_module new_net(void) {
    return reel_sequential(reel_sequential(reel_nn_linear(2, 2), reel_nn_linear(2, 2)),
                           reel_nn_linear(2, 2));
}

/* The formats that new_net's three layers run in. */
static void check_formats(reel_policy policy, reel_dtype dtype, const char *expected) {
    reel_module net = new_net();
    reel_amp amp = reel_amp_new(.dtype = dtype, .model = net, .policy = policy);
    static const char *const paths[] = {"0.0", "0.1", "1"};
    const char *names[3];
    reel_autocast(amp);
    for (int i = 0; i < 3; i++)
        names[i] = reel_dtype_name(reel_dtype_of(
            reel_forward(reel_submodule(net, paths[i]), reel_ones(REEL_SHAPE(2), REEL_F32))));
    char got[32];
    snprintf(got, sizeof got, "%s %s %s", names[0], names[1], names[2]);
    assert_string_equal(got, expected);
    assert_string_equal(reel_dtype_name(reel_dtype_of(reel_forward(net, VECTOR(1, 2)))), names[2]);
}

TEST(a_path_covers_what_is_below_it_and_the_last_override_wins) {
    check_formats(keeping("0"), REEL_F16, "f32 f32 f16");
    check_formats(keeping("*.1"), REEL_F16, "f16 f32 f16");
    check_formats(keeping("."), REEL_F16, "f32 f32 f32");
    reel_policy policy = keeping("0");
    reel_policy_set_module(policy, "0.1", REEL_BF16);
    check_formats(policy, REEL_F16, "f32 bf16 f16");
    check_formats(policy, REEL_F32, "f32 bf16 f32");
    reel_policy_set_module(policy, "0", REEL_F32);
    assert_int_equal(reel_policy_count(policy), 2);
    check_formats(policy, REEL_F16, "f32 f32 f16");
}

TEST(an_op_override_yields_only_to_a_module_in_fp32) {
    reel_policy policy = keeping("0.0");
    reel_policy_set_module(policy, "0.1", REEL_F16);
    reel_policy_set_op(policy, "linear", REEL_BF16);
    reel_policy_set_op(policy, "softmax", REEL_BF16);
    reel_policy_set_op(policy, "relu", REEL_F32);
    check_formats(policy, REEL_F16, "f32 bf16 bf16");
    reel_tensor x = reel_ones(REEL_SHAPE(2, 2), REEL_F16);
    assert_int_equal(reel_dtype_of(reel_softmax(x, 1)), REEL_BF16);
    assert_int_equal(reel_dtype_of(reel_relu(x)), REEL_F32);
    assert_int_equal(reel_dtype_of(reel_linear_relu(x, x, NULL)), REEL_BF16);
    assert_int_equal(reel_dtype_of(reel_matmul(x, x)), REEL_F16);
}

static void negate(reel_op_call *call) { call->out[0] = reel_neg(call->in[0]); }

TEST(an_op_of_your_own_is_overridden_and_an_amp_keeps_its_copy) {
    static const reel_op op = {sizeof op, "negate", negate, .cast = REEL_CAST_LOW};
    reel_policy policy = reel_policy_new();
    reel_policy_set_custom_op(policy, &op, REEL_F16);
    reel_amp amp = reel_amp_new(.dtype = REEL_BF16, .policy = policy);
    reel_policy_set_custom_op(policy, &op, REEL_F32);
    reel_autocast(amp);
    assert_int_equal(reel_dtype_of(reel_apply(&op, NULL, (reel_tensor[]){VECTOR(1)}, 1)), REEL_F16);
    assert_true(reel_amp_scale(amp) == 65536); /* something runs in f16 */
}

/* Its ops have no cast class, and 300^2 is beyond f16. */
static reel_tensor square_and_shrink(void *self, reel_tensor x) {
    (void)self;
    return reel_div(reel_mul(x, x), reel_scalar(300));
}

TEST(a_module_in_fp32_widens_for_every_op_forward_and_back) {
    for (int kind = 0; kind < 4; kind++) {
        bool kept = kind & 1;
        reel_module inner = reel_module_new("Square", NULL, 0, .forward = square_and_shrink);
        reel_module block = reel_sequential(inner), net = reel_sequential(block);
        reel_set_recompute(inner, kind & 2);
        reel_tensor x = reel_set_requires_grad(TENSOR(REEL_F16, REEL_SHAPE(1), 300), true);
        reel_autocast(
            reel_amp_new(.dtype = REEL_F16, .model = net, .policy = kept ? keeping("0") : NULL));
        reel_tensor y = reel_forward(net, x);
        reel_autocast(NULL);
        assert_values(y, 0, kept ? 300 : INFINITY);
        /* In f16, this gradient over 300 is flushed to zero. */
        reel_backward(y, .gradient = reel_full_like(y, 0x1p-20));
        assert_values(reel_grad(x), 0, kept ? 0x1p-19 : 0);
    }
}

TEST(a_relu_in_fp32_is_not_fused_into_its_linear) {
    reel_module net = reel_sequential(reel_nn_linear(2, 2), reel_nn_relu());
    reel_tensor x = VECTOR(0.1, 0.2), plain = reel_forward(net, x);
    reel_autocast(reel_amp_new(.dtype = REEL_F16, .model = net, .policy = keeping("0")));
    assert_same_bits(reel_forward(net, x), plain);
    reel_autocast(reel_amp_new(.dtype = REEL_F16, .model = net, .policy = keeping("1")));
    assert_int_equal(reel_dtype_of(reel_forward(net, x)), REEL_F32);
}

static reel_tensor write_through_a_view(void *self, reel_tensor x) {
    (void)self;
    reel_assign(reel_select(reel_reshape(x, REEL_SHAPE(2)), 0, 1), reel_scalar(7));
    return reel_forward(reel_nn_linear(2, 2), x);
}

TEST(in_fp32_a_view_is_still_a_view_and_a_new_module_follows_its_caller) {
    reel_module net = reel_module_new("Writer", NULL, 0, .forward = write_through_a_view);
    reel_tensor x = TENSOR(REEL_F16, REEL_SHAPE(2), 1, 2);
    reel_autocast(reel_amp_new(.dtype = REEL_F16, .model = net, .policy = keeping(".")));
    assert_int_equal(reel_dtype_of(reel_forward(net, x)), REEL_F32);
    assert_values(x, 0, 1, 7);
}

TEST(an_override_of_nothing_is_an_error) {
    reel_amp_new(.model = new_net(), .policy = keeping("0.2"));
    assert_error(REEL_ERROR_ARGUMENT, "'0.2' matches no module");
    reel_amp_new(.policy = keeping("0"));
    assert_error(REEL_ERROR_ARGUMENT, "needs .model");
    reel_policy policy = reel_policy_new();
    reel_policy_set_op(policy, "conv2d", REEL_F32);
    assert_error(REEL_ERROR_ARGUMENT, "no op named 'conv2d'", "convolution");
    reel_policy_set_op(policy, "reshape", REEL_F32);
    assert_error(REEL_ERROR_ARGUMENT, "no arithmetic");
    reel_policy_set_op(policy, "matmul", REEL_F8_E4M3);
    assert_error(REEL_ERROR_DTYPE, "fp8", "by path");
    reel_policy_set_module(policy, "0", REEL_AUTO);
    assert_error(REEL_ERROR_DTYPE, "products run in");
    reel_policy_set_module(policy, NULL, REEL_F32);
    assert_error(REEL_ERROR_ARGUMENT, "needs a name");
    reel_policy_set_module(policy, "a\nb", REEL_F32);
    assert_error(REEL_ERROR_ARGUMENT, "control character");
    reel_policy_at(policy, 0);
    assert_error(REEL_ERROR_ARGUMENT, "no override 0 in a policy of 0");
}

#define TEXT "module blocks.*.my layer fp32\nop softmax bf16\ncustom mine fp64\nmodule . int4\n"

static void check_prints_as_text(reel_policy policy) {
    FILE *stream = fopen("printed", "w");
    assert_int_equal(reel_policy_print(policy, stream), REEL_OK);
    fclose(stream);
    assert_true(file_holds("printed", text_bytes(TEXT)));
}

static reel_policy load(const char *text) {
    write_file("typed", text_bytes(text));
    return reel_policy_load("typed");
}

TEST(a_policy_is_saved_and_read_as_people_type_it) {
    reel_policy policy = load("\xEF\xBB\xBF# mine\r\n\r\n  module\tblocks.*.my layer  f32 # why\r\n"
                              "op softmax fp16\rop softmax bf16\ncustom mine fp64\nmodule . int4");
    check_prints_as_text(policy);
    reel_override first = reel_policy_at(policy, 0);
    assert_true(first.kind == REEL_OVERRIDE_MODULE && first.dtype == REEL_F32);
    assert_string_equal(first.name, "blocks.*.my layer");
    assert_int_equal(reel_policy_save(policy, "saved"), REEL_OK);
    assert_non_null(strstr((const char *)read_file("saved").data, TEXT));
    check_prints_as_text(reel_policy_load("saved"));
    reel_policy_save(reel_policy_new(), "saved");
    assert_int_equal(reel_policy_count(reel_policy_load("saved")), 0);
    assert_int_equal(count_files("."), 3);
}

TEST(bad_text_is_refused_with_its_line) {
    static const char *const cases[][2] = {{"\r\nmodule", "expected 'module PATH FORMAT'"},
                                           {"\nmodule  fp32", "expected 'module"},
                                           {"#\nlayer a fp32", "not 'layer'"},
                                           {"\nmodule a b", "not 'b'"},
                                           {"\nop linear auto", "not 'auto'"}};
    for (size_t i = 0; i < sizeof cases / sizeof *cases; i++) {
        load(cases[i][0]);
        assert_error(REEL_ERROR_FORMAT, "typed, line 2", cases[i][1]);
    }
    load("op linar fp32");
    assert_error(REEL_ERROR_ARGUMENT, "typed, line 1", "'linar'");
    load("");
    assert_error(REEL_ERROR_FORMAT, "typed is empty");
    write_file("wide", BYTES(0xFF, 0xFE, 'o', 0, 'p', 0));
    reel_policy_load("wide");
    assert_error(REEL_ERROR_FORMAT, "wide", "UTF-16");
    reel_policy_load("missing");
    assert_error(REEL_ERROR_IO, "missing");
    reel_policy_save(reel_policy_new(), "no/folder");
    assert_error(REEL_ERROR_IO, "no/folder");
}

TEST(printing_to_a_full_disk_is_an_error) {
    FILE *full = fopen("/dev/full", "w");
    assert_non_null(full);
    assert_int_equal(reel_policy_print(keeping("0"), full), REEL_ERROR_IO);
    assert_error(REEL_ERROR_IO, "the policy", "No space");
    clearerr(full);
    assert_int_equal(reel_amp_print_paths(reel_amp_new(.dtype = REEL_BF16), full), REEL_ERROR_IO);
    assert_error(REEL_ERROR_IO, "the paths of ops", "No space");
    fclose(full);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(a_path_covers_what_is_below_it_and_the_last_override_wins),
        CASE(an_op_override_yields_only_to_a_module_in_fp32),
        CASE(an_op_of_your_own_is_overridden_and_an_amp_keeps_its_copy),
        CASE(a_module_in_fp32_widens_for_every_op_forward_and_back),
        CASE(a_relu_in_fp32_is_not_fused_into_its_linear),
        CASE(in_fp32_a_view_is_still_a_view_and_a_new_module_follows_its_caller),
        CASE(an_override_of_nothing_is_an_error),
        FILE_CASE(a_policy_is_saved_and_read_as_people_type_it),
        FILE_CASE(bad_text_is_refused_with_its_line),
        CASE(printing_to_a_full_disk_is_an_error),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
