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
    assert_int_equal(options.struct_size, offsetof(reel_sgd_options, momentum));
    assert_true(options.lr == 1e-3 && options.momentum == 7);
}

TEST(unknown_sizes_are_refused) {
    reel_params params = one_weight(VECTOR(1));
    reel_sgd_options newer[2] = {{.struct_size = sizeof newer}};
    reel_sgd_with(params, newer);
    assert_error(REEL_ERROR_ARGUMENT, "reel_sgd_options", "headers");
    reel_sgd_with(params, &(reel_sgd_options){.lr = 1});
    assert_error(REEL_ERROR_ARGUMENT, "of 0 bytes", "defaults function");
    reel_sgd_defaults(newer, sizeof newer);
    assert_error(REEL_ERROR_ARGUMENT, "reel_sgd_options");
    reel_sgd_defaults(NULL, sizeof *newer);
    assert_error(REEL_ERROR_ARGUMENT, "NULL");
}

static void check_defaults(const char *function, const void *actual, const void *expected,
                           size_t size) {
    if (memcmp(actual, expected, size) != 0) fail_msg("%s differs from its macro", function);
}

/* Static, so that the padding is zeros. */
#define CHECK_DEFAULTS(function, type, macro)                                \
    {                                                                        \
        static const type expected = {.struct_size = sizeof(type), macro()}; \
        type actual;                                                         \
        function(memset(&actual, 0xFF, sizeof actual), sizeof actual);       \
        check_defaults(#function, &actual, &expected, sizeof actual);        \
    }

TEST(the_functions_give_the_defaults_of_the_macros) {
#include <every_default.h> /* from list_defaults.cmake */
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
