/* The f32 exp and tanh against the C library's in f64, over every exponent and both signs.
 * REEL_EXHAUSTIVE=1 takes all 2^32 values, in a few minutes. */
#include "base/environment.h"
#include "base/error.h"
#include "tests/support/support.h"

#include <float.h>
#include <string.h>

enum { COUNT = 1 << 18 };

static double units_off(float found, double exact) {
    if (isnan(exact) || isinf((float)exact))
        return (isnan(exact) ? isnan(found) : found == (float)exact) ? 0 : INFINITY;
    if (isnan(found) || !signbit(found) != !signbit(exact)) return INFINITY;
    return fabs(found - exact) / ldexp(FLT_EPSILON, ilogb(fmax(fabs(exact), FLT_MIN)));
}

static double worst_of(reel_tensor (*function)(reel_tensor), double (*exact)(double),
                       uint32_t first, uint32_t step) {
    static float x[COUNT], y[COUNT];
    for (uint32_t i = 0; i < COUNT; i++) memcpy(&x[i], &(uint32_t){first + i * step}, sizeof *x);
    reel_scope scope = reel_scope_open();
    reel_copy_out(function(reel_from_array(x, REEL_SHAPE(COUNT), REEL_F32)), y, REEL_F32, NULL);
    reel_scope_close(scope);
    double worst = 0;
    for (int i = 0; i < COUNT; i++) worst = fmax(worst, units_off(y[i], exact(x[i])));
    return worst;
}

static void check(reel_tensor (*function)(reel_tensor), double (*exact)(double), double units) {
    enum { STEP = 1 << 14, ODD_STEP = 16411 };
    assert_true(worst_of(function, exact, 0, STEP) <= units); /* with the zeros and infinities */
    assert_true(worst_of(function, exact, 0, ODD_STEP) <= units);
    double worst = 0;
    for (uint32_t run = 0; run < STEP && rl_env_is("REEL_EXHAUSTIVE", "1"); run++)
        worst = fmax(worst, worst_of(function, exact, run * COUNT, 1));
    if (worst > 0) print_message("the worst is %.3f units of the last place\n", worst);
    assert_true(worst <= units);
}

TEST(exp_is_accurate_everywhere) { check(reel_exp, exp, 1.1); }
TEST(tanh_is_accurate_everywhere) { check(reel_tanh, tanh, 2.5); }

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(exp_is_accurate_everywhere),
        CASE(tanh_is_accurate_everywhere),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
