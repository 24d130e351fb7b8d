/* Option structs: defaults, literal values, and callers built against other headers. */
#include "tests/support/support.h"

#include <string.h>

static reel_params one_weight(reel_tensor weight) {
    reel_params params = reel_params_new();
    reel_params_add(params, "w", reel_set_requires_grad(weight, true));
    return params;
}

TEST(an_explicit_zero_is_zero) {
    reel_params params = one_weight(VECTOR(1));
    assert_true(reel_optim_lr(reel_sgd(params), 0) == 1e-3);
    assert_true(reel_optim_lr(reel_sgd_with(params, NULL), 0) == 1e-3);
    assert_true(reel_optim_lr(reel_sgd(params, .lr = 0), 0) == 0);
}

TEST(an_older_struct_gets_defaults_for_the_fields_it_lacks) {
    struct {
        size_t size;
        double lr;
    } older = {sizeof older, 0.5};
    reel_tensor w = VECTOR(1);
    reel_optim sgd = reel_sgd_with(one_weight(w), (const void *)&older);
    reel_set_grad(w, VECTOR(4)); /* a clip_norm of 0, not the default, would erase this */
    reel_optim_step(sgd);
    assert_values(w, 0, -1);
}

TEST(a_defaults_function_writes_only_the_size_given) {
    reel_sgd_options options = {.momentum = 7};
    reel_sgd_defaults(&options, offsetof(reel_sgd_options, momentum));
    assert_int_equal(options.size, offsetof(reel_sgd_options, momentum));
    assert_true(options.lr == 1e-3 && options.momentum == 7);
}

TEST(unknown_sizes_are_refused) {
    reel_params params = one_weight(VECTOR(1));
    reel_sgd_options newer[2] = {{.size = sizeof newer}};
    reel_sgd_with(params, newer);
    assert_error(REEL_ERROR_ARGUMENT, "reel_sgd_options", "headers");
    reel_sgd_with(params, &(reel_sgd_options){.lr = 1});
    assert_error(REEL_ERROR_ARGUMENT, "of 0 bytes", "defaults function");
    reel_sgd_defaults(newer, sizeof newer);
    assert_error(REEL_ERROR_ARGUMENT, "reel_sgd_options");
    reel_sgd_defaults(NULL, sizeof *newer);
    assert_error(REEL_ERROR_ARGUMENT, "NULL");
}

/* Static, so that the padding is zeros. */
#define CHECK_DEFAULTS(function, type, macro)                         \
    do {                                                              \
        static const type expected = {.size = sizeof(type), macro()}; \
        type actual;                                                  \
        memset(&actual, 0xFF, sizeof actual);                         \
        function(&actual, sizeof actual);                             \
        assert_memory_equal(&actual, &expected, sizeof actual);       \
    } while (0)

TEST(the_functions_give_the_defaults_of_the_macros) {
    CHECK_DEFAULTS(reel_backward_defaults, reel_backward_options, REEL_BACKWARD_DEFAULTS_);
    CHECK_DEFAULTS(reel_conv_defaults, reel_conv_options, REEL_CONV_DEFAULTS_);
    CHECK_DEFAULTS(reel_pool_defaults, reel_pool_options, REEL_POOL_DEFAULTS_);
    CHECK_DEFAULTS(reel_batch_norm_defaults, reel_batch_norm_options, REEL_BATCH_NORM_DEFAULTS_);
    CHECK_DEFAULTS(reel_loss_defaults, reel_loss_options, REEL_NO_DEFAULTS_);
    CHECK_DEFAULTS(reel_cross_entropy_defaults, reel_cross_entropy_options,
                   REEL_CROSS_ENTROPY_DEFAULTS_);
    CHECK_DEFAULTS(reel_module_defaults, reel_module_options, REEL_MODULE_DEFAULTS_);
    CHECK_DEFAULTS(reel_nn_linear_defaults, reel_nn_linear_options, REEL_NN_LINEAR_DEFAULTS_);
    CHECK_DEFAULTS(reel_nn_conv_defaults, reel_nn_conv_options, REEL_NN_CONV_DEFAULTS_);
    CHECK_DEFAULTS(reel_nn_batch_norm_defaults, reel_nn_batch_norm_options,
                   REEL_NN_BATCH_NORM_DEFAULTS_);
    CHECK_DEFAULTS(reel_sgd_defaults, reel_sgd_options, REEL_SGD_DEFAULTS_);
    CHECK_DEFAULTS(reel_adam_defaults, reel_adam_options, REEL_ADAM_DEFAULTS_);
    CHECK_DEFAULTS(reel_adamw_defaults, reel_adam_options, REEL_ADAMW_DEFAULTS_);
    CHECK_DEFAULTS(reel_group_defaults, reel_group_options, REEL_GROUP_DEFAULTS_);
    CHECK_DEFAULTS(reel_cosine_defaults, reel_cosine_options, REEL_NO_DEFAULTS_);
    CHECK_DEFAULTS(reel_one_cycle_defaults, reel_one_cycle_options, REEL_ONE_CYCLE_DEFAULTS_);
    CHECK_DEFAULTS(reel_amp_defaults, reel_amp_options, REEL_AMP_DEFAULTS_);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(an_explicit_zero_is_zero),
        CASE(an_older_struct_gets_defaults_for_the_fields_it_lacks),
        CASE(a_defaults_function_writes_only_the_size_given),
        CASE(unknown_sizes_are_refused),
        CASE(the_functions_give_the_defaults_of_the_macros),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
