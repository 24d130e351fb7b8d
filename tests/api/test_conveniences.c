/* The short forms of longer calls, and the ways to look through lists and modules. */
#include "tests/support/support.h"

#include <math.h>

TEST(whole_tensors_reduce_to_one_value) {
    reel_tensor x = reel_set_requires_grad(TENSOR(REEL_F32, REEL_SHAPE(2, 2), 1, 2, 3, 6), true);
    assert_int_equal(reel_rank(reel_sum_all(x)), 0);
    assert_values(reel_sum_all(x), 0, 12);
    assert_values(reel_mean_all(x), 0, 3);
    assert_values(reel_gradient(reel_mean_all(x), x), 0, 0.25, 0.25, 0.25, 0.25);
}

TEST(new_tensors_can_take_after_another) {
    reel_tensor x = reel_full(REEL_SHAPE(2, 3), 5, REEL_BF16);
    assert_same_bits(reel_zeros_like(x), reel_zeros(REEL_SHAPE(2, 3), REEL_BF16));
    assert_same_bits(reel_ones_like(x), reel_ones(REEL_SHAPE(2, 3), REEL_BF16));
    reel_tensor normal = reel_randn_like(x), uniform = reel_rand_like(x);
    reel_seed(0);
    assert_same_bits(normal, reel_randn(REEL_SHAPE(2, 3), REEL_BF16));
    assert_same_bits(uniform, reel_rand(REEL_SHAPE(2, 3), REEL_BF16));
    reel_randn_like(reel_arange(3, REEL_I64));
    assert_error(REEL_ERROR_DTYPE, "i64");
}

TEST(allclose_is_a_bool) {
    assert_true(reel_allclose(VECTOR(1, 2), VECTOR(1, 2.00001)));
    assert_false(reel_allclose(VECTOR(1, 2), VECTOR(1, 2.1)));
    assert_true(reel_allclose(VECTOR(1, NAN), VECTOR(1.1, NAN), .atol = 0.2, .equal_nan = true));
    assert_false(reel_allclose(VECTOR(1, 2), VECTOR(1, 2, 3)));
    assert_error(REEL_ERROR_SHAPE, "[2]", "[3]");
}

TEST(a_list_of_tensors_fits_functions_and_macros) {
    reel_tensor a = reel_set_requires_grad(VECTOR(2), true),
                b = reel_set_requires_grad(VECTOR(3), true), gradients[2];
    reel_gradients(reel_mul(a, b), REEL_TENSORS(a, b), gradients);
    assert_values(reel_cat(REEL_TENSORS(gradients[0], gradients[1], a), 0), 0, 3, 2, 2);
}

TEST(parameters_are_counted_and_left_out) {
    reel_module head = reel_nn_linear(4, 2), net = reel_sequential(reel_nn_linear(3, 4), head);
    assert_int_equal(reel_params_numel(reel_parameters(net)), 3 * 4 + 4 + 4 * 2 + 2);
    reel_params body = reel_params_without(reel_parameters(net), reel_parameters(head));
    assert_int_equal(reel_params_count(body), 2);
    assert_true(reel_params_has(body, "0.bias"));
    assert_false(reel_params_has(body, "1.bias") || reel_params_has(body, NULL));
    assert_int_equal(reel_params_count(reel_params_without(body, body)), 0);
}

TEST(a_module_lists_its_children) {
    reel_module first = reel_nn_relu(), last = reel_nn_linear(2, 2);
    reel_module net = reel_sequential(first, NULL, last);
    assert_int_equal(reel_module_child_count(net), 2);
    assert_ptr_equal(reel_module_child_at(net, 1), last);
    assert_string_equal(reel_module_child_name(net, 1), "2");
    assert_int_equal(reel_module_child_count(last) + reel_module_child_count(NULL), 0);
    reel_module_child_at(last, 0);
    assert_error(REEL_ERROR_ARGUMENT, "Linear has 0 children");
}

TEST(without_an_amp_the_step_is_the_plain_one) {
    reel_params params = reel_params_new();
    reel_tensor w = reel_set_requires_grad(VECTOR(3), true);
    reel_params_add(params, "w", w);
    reel_optim sgd = reel_sgd(params, .lr = 0.25);
    assert_int_equal(reel_amp_backward(NULL, reel_square(w)), REEL_OK);
    assert_true(reel_amp_step(NULL, sgd));
    assert_values(w, 0, 1.5);
}

TEST(a_restore_under_an_error_gives_its_own_status) {
    reel_params params = reel_params_new();
    reel_params_add(params, "a", VECTOR(1));
    reel_snapshot before = reel_snapshot_new();
    reel_snapshot_add(before, params);
    reel_fail(REEL_ERROR_IO, "an earlier failure");
    assert_int_equal(reel_snapshot_restore(before), REEL_OK);
    assert_error(REEL_ERROR_IO, "earlier");
    reel_params_add(params, "b", VECTOR(1));
    reel_fail(REEL_ERROR_IO, "an earlier failure");
    reel_status own = reel_snapshot_restore(before);
    assert_error(REEL_ERROR_IO, "earlier");
    assert_true(own != REEL_OK && own != REEL_ERROR_IO);
}

TEST(the_library_has_the_version_of_its_headers) {
    char expected[32];
    snprintf(expected, sizeof expected, "%d.%d.%d", REEL_VERSION_MAJOR, REEL_VERSION_MINOR,
             REEL_VERSION_PATCH);
    assert_string_equal(reel_version(), expected);
}

TEST(an_array_must_have_the_tensors_shape) {
    double array[3] = {0, 0, 9};
    assert_int_equal(reel_to_array(VECTOR(1, 2), array, REEL_SHAPE(2), REEL_F64), REEL_OK);
    reel_to_array(VECTOR(3, 4, 5), array, REEL_SHAPE(2), REEL_F64);
    assert_error(REEL_ERROR_SHAPE, "[3]", "[2]");
    assert_true(array[0] == 1 && array[1] == 2 && array[2] == 9);
}

TEST(a_loop_reads_and_writes_values_on_the_host) {
    reel_tensor x = TENSOR(REEL_F32, REEL_SHAPE(2, 2), 1, 2, 3, 4);
    assert_ptr_equal(reel_host_values(x, REEL_F32), reel_host_values(x, REEL_F32));
    const double *turned = reel_host_values(reel_neg(reel_transpose(x, 0, 1)), REEL_F64);
    const int32_t *same = reel_host_values(reel_expand(reel_scalar(7), REEL_SHAPE(4)), REEL_I32);
    void *values = NULL;
    reel_tensor y = reel_host_tensor(REEL_SHAPE(4), REEL_F64, &values);
    assert_ok();
    for (int i = 0; i < 4; i++) ((double *)values)[i] = turned[i] + same[i];
    assert_values(y, 0, 6, 4, 5, 3);

    assert_non_null(reel_host_values(reel_zeros(REEL_SHAPE(0), REEL_F32), REEL_F32));
    assert_null(reel_host_values(x, REEL_TF32));
    assert_error(REEL_ERROR_DTYPE, "tf32");
    reel_host_tensor(REEL_SHAPE(-1), REEL_F32, &values);
    assert_error(REEL_ERROR_SHAPE, "-1");
    assert_null(values);
}

static void subtract(void *self, const reel_tensor *in, reel_tensor *out) {
    (void)self;
    out[0] = reel_sub(in[0], in[1]);
}

TEST(a_call_takes_several_inputs_and_gives_one_output) {
    reel_module minus = reel_module_new("Minus", NULL, 0, .forward_many = subtract, .inputs = 2);
    reel_tensor x = VECTOR(1, 4, 9);
    assert_values(reel_call(minus, reel_slice(x, 0, 1, REEL_END, 1), reel_slice(x, 0, 0, -1, 1)), 0,
                  3, 5);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(an_array_must_have_the_tensors_shape),
        CASE(a_loop_reads_and_writes_values_on_the_host),
        CASE(a_call_takes_several_inputs_and_gives_one_output),
        CASE(whole_tensors_reduce_to_one_value),
        CASE(new_tensors_can_take_after_another),
        CASE(allclose_is_a_bool),
        CASE(a_list_of_tensors_fits_functions_and_macros),
        CASE(parameters_are_counted_and_left_out),
        CASE(a_module_lists_its_children),
        CASE(without_an_amp_the_step_is_the_plain_one),
        CASE(a_restore_under_an_error_gives_its_own_status),
        CASE(the_library_has_the_version_of_its_headers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
