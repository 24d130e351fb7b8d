/* Mistakes that a port from PyTorch makes, which would otherwise train on in silence. */
#include "tests/support/support.h"

#include <string.h>

typedef struct warnings {
    int count;
    char last[256];
} warnings;

static warnings seen;

static void note_warning(void *context, reel_log_level level, const char *message) {
    (void)context;
    if (level != REEL_LOG_WARNING) return;
    seen.count++;
    snprintf(seen.last, sizeof seen.last, "%s", message);
}

static void listen(void) {
    seen = (warnings){0};
    reel_set_logger(note_warning, NULL);
}

static reel_tensor loss_of(reel_module net) {
    return reel_sum_all(reel_forward(net, reel_ones(REEL_SHAPE(8, 4), REEL_F32)));
}

TEST(a_plain_step_refuses_scaled_gradients) {
    reel_module net = reel_nn_linear(4, 1);
    reel_tensor weight = reel_module_tensor(net, "weight"), before = reel_clone(weight);
    reel_optim adam = reel_adam(reel_parameters(net));
    reel_amp amp = reel_amp_new(.dtype = REEL_F16);
    reel_autocast(amp);
    reel_amp_backward(amp, loss_of(net));
    assert_false(reel_optim_step(adam));
    assert_error(REEL_ERROR_GRADIENT, "loss scale", "reel_amp_step");
    assert_same_bits(weight, before);
    reel_set_grad(weight, reel_ones_like(weight));
    assert_true(reel_optim_step(adam));
    reel_backward(loss_of(net));
    assert_true(reel_optim_step(adam));
}

TEST(a_scaled_step_warns_once_of_plain_gradients) {
    listen();
    reel_module net = reel_nn_linear(4, 1);
    reel_optim sgd = reel_sgd(reel_parameters(net));
    reel_amp amp = reel_amp_new(.dtype = REEL_F16, .init_scale = 8);
    reel_amp_backward(amp, loss_of(net));
    reel_amp_step(amp, sgd);
    assert_int_equal(seen.count, 0);
    for (int step = 0; step < 2; step++) {
        reel_backward(loss_of(net));
        assert_true(reel_amp_step(amp, sgd));
    }
    assert_int_equal(seen.count, 1);
    assert_non_null(strstr(seen.last, "reel_amp_backward"));
}

static reel_tensor run_all(void *self, reel_tensor x) {
    for (int i = 0; i < 3; i++) x = reel_forward(((reel_module *)self)[i], x);
    return x;
}

TEST(a_member_that_was_never_added_warns_once) {
    listen();
    reel_module parts[] = {reel_nn_linear(4, 4), reel_nn_relu(), reel_nn_linear(4, 4)};
    reel_module net = reel_module_new("Net", parts, sizeof parts, .forward = run_all);
    reel_add_module(net, "first", parts[0]);
    for (int step = 0; step < 2; step++) loss_of(net);
    assert_int_equal(seen.count, 1);
    assert_non_null(strstr(seen.last, "Net runs a Linear"));
}

static reel_tensor first_batch(reel_dataset set, uint64_t seed) {
    reel_seed(seed);
    return reel_loader_next(reel_loader_new(set, .batch_size = 50, .shuffle = true)).x;
}

TEST(the_seed_reaches_a_loader_that_has_none_of_its_own) {
    reel_dataset set = reel_dataset_of(reel_arange(50, REEL_F32), NULL);
    reel_tensor one = first_batch(set, 1), two = first_batch(set, 2);
    assert_false(reel_allclose(one, two));
    assert_same_bits(
        reel_loader_next(reel_loader_new(set, .batch_size = 50, .shuffle = true, .seed = 1)).x,
        one);
}

static void square_forward(reel_op_call *call) { call->out[0] = reel_square(call->in[0]); }

static void square_backward(reel_op_call *call) {
    call->grad_in[0] = reel_mul(call->grad_out[0], reel_add(call->in[0], call->in[0]));
}

TEST(an_op_is_told_what_its_definition_lacks) {
    static const reel_op square = {sizeof(reel_op), "square", square_forward, square_backward};
    reel_tensor x = reel_set_requires_grad(VECTOR(3), true);
    reel_apply(&square, &(double){2}, &x, 1);
    assert_error(REEL_ERROR_ARGUMENT, "square", ".attrs_size");
    reel_backward(reel_apply(&square, NULL, &x, 1));
    assert_error(REEL_ERROR_HANDLE, "gradient of square", ".saves");
}

TEST(a_pointer_is_not_called_a_stale_handle) {
    int64_t step = 0;
    reel_checkpoint_add(reel_checkpoint_new("never-written.h5"), "step", &step);
    assert_error(REEL_ERROR_HANDLE, "never was one");
}

TEST(doubles_are_not_sent_to_autocast) {
    reel_forward(reel_nn_linear(4, 1), reel_ones(REEL_SHAPE(1, 4), REEL_F64));
    assert_error(REEL_ERROR_DTYPE, "f64", "reel_module_to_dtype");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(a_plain_step_refuses_scaled_gradients),
        CASE(a_scaled_step_warns_once_of_plain_gradients),
        CASE(a_member_that_was_never_added_warns_once),
        CASE(the_seed_reaches_a_loader_that_has_none_of_its_own),
        CASE(an_op_is_told_what_its_definition_lacks),
        CASE(a_pointer_is_not_called_a_stale_handle),
        CASE(doubles_are_not_sent_to_autocast),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
