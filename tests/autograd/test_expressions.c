/* The bounds on a deferred expression hold whenever it is computed. */
#include "backend/program.h"
#include "tests/support/support.h"

enum { TERMS = RL_MAX_INPUTS + 3, TOTAL = TERMS * (TERMS + 1) / 2 };

/* x + 2x + 3x + ... has one input when it is deferred, but too many once its terms are computed. */
static reel_tensor sum_of_computed_terms(void) {
    reel_tensor x = VECTOR(1, 2), terms[TERMS], sum = reel_integer(0);
    for (int i = 0; i < TERMS; i++) {
        terms[i] = reel_mul(x, reel_integer(i + 1));
        sum = reel_add(sum, terms[i]);
    }
    for (int i = 0; i < TERMS; i++) reel_materialize(terms[i]);
    return sum;
}

TEST(an_expression_that_gained_inputs_can_be_read) {
    assert_values(sum_of_computed_terms(), 0, TOTAL, 2 * TOTAL);
}

TEST(an_expression_that_gained_inputs_can_be_assigned) {
    reel_tensor target = VECTOR(0, 0);
    reel_assign(target, sum_of_computed_terms());
    assert_values(target, 0, TOTAL, 2 * TOTAL);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(an_expression_that_gained_inputs_can_be_read),
        CASE(an_expression_that_gained_inputs_can_be_assigned),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
