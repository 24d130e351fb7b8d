/* Reel's threads, and Reel among the caller's. */
#include "backend/cpu/threads.h"
#include "tests/support/support.h"

#include <omp.h>

TEST(the_count_is_checked_and_openmp_is_left_alone) {
    int before = omp_get_max_threads();
    reel_set_threads(3);
    reel_set_threads(0);
    assert_error(REEL_ERROR_ARGUMENT, "threads", "not 0");
    assert_int_equal(reel_threads(), 3);
    reel_tensor x = reel_randn(REEL_SHAPE(200, 200), REEL_F32);
    reel_matmul(x, x);
    assert_int_equal(omp_get_max_threads(), before);
}

TEST(shares_cover_the_range_once) {
    for (int64_t total = 0; total < 70; total++) {
        int64_t next = 0;
        for (int part = 0; part < 3; part++) {
            rl_span span = rl_share(total, 8, part, 3);
            assert_int_equal(span.begin, next);
            assert_true(span.end >= span.begin && (span.end % 8 == 0 || span.end == total));
            next = span.end;
        }
        assert_int_equal(next, total);
    }
}

static void note_level(const void *levels, int part, int parts) {
    (void)parts;
    ((int *)levels)[part] = omp_get_level();
}

TEST(inside_the_callers_region_no_team_is_started) {
    int levels[2][3] = {{0}};
#pragma omp parallel for num_threads(2)
    for (int i = 0; i < 2; i++) rl_parallel(3, note_level, levels[i]);
    for (int i = 0; i < 6; i++) assert_int_equal(levels[i / 3][i % 3], 1);
}

enum { CLASSES = 37, CHANNELS = 16, WEIGHTS = CHANNELS * 8 * 9 };

/* Two steps that are large enough for every kernel to divide its work. */
static reel_status train(int threads, float weights[WEIGHTS]) {
    reel_set_threads(threads);
    reel_scope scope = reel_scope_open();
    reel_use_rng(reel_rng_new(1));
    reel_module net = reel_sequential(reel_nn_conv2d(8, CHANNELS, 3), reel_nn_batch_norm(CHANNELS),
                                      reel_nn_relu(), reel_nn_max_pool2d(2), reel_nn_flatten(),
                                      reel_nn_linear(CHANNELS * 49, CLASSES));
    reel_optim adam = reel_adam(reel_parameters(net), .clip_norm = 0.1);
    for (int step = 0; step < 2; step++) {
        reel_tensor x = reel_randn(REEL_SHAPE(67, 8, 16, 16), REEL_F32);
        reel_backward(
            reel_cross_entropy(reel_forward(net, x), reel_randint(REEL_SHAPE(67), 0, CLASSES)));
        reel_optim_step(adam);
    }
    reel_copy_out(reel_module_tensor(net, "0.weight"), weights, REEL_F32, NULL);
    return reel_scope_close(scope);
}

TEST(training_repeats_and_inside_the_callers_region_has_one_threads_bits) {
    static float first[WEIGHTS], again[WEIGHTS], inside[2][WEIGHTS];
    reel_status statuses[2];
    assert_int_equal(train(2, first), REEL_OK);
    assert_int_equal(train(2, again), REEL_OK);
    assert_memory_equal(first, again, sizeof first);
    assert_int_equal(train(1, first), REEL_OK);
#pragma omp parallel for num_threads(2)
    for (int i = 0; i < 2; i++) statuses[i] = train(2, inside[i]);
    for (int i = 0; i < 2; i++) {
        assert_int_equal(statuses[i], REEL_OK);
        assert_memory_equal(first, inside[i], sizeof first);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(the_count_is_checked_and_openmp_is_left_alone),
        CASE(shares_cover_the_range_once),
        CASE(inside_the_callers_region_no_team_is_started),
        CASE(training_repeats_and_inside_the_callers_region_has_one_threads_bits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
