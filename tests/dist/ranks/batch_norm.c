/* Batch norm over all ranks, and over each rank's own share. */
#include "tests/dist/ranks/problems.h"

static reel_optim parallel_sgd(reel_module model, bool sync) {
    reel_optim sgd = reel_sgd(reel_parameters(model), .lr = 0.05, .momentum = 0.5);
    make_parallel(model, sgd, .bucket_bytes = SMALL_BUCKETS, .sync_batch_norm = sync);
    return sgd;
}

static void expect_one_process_values(reel_module model, reel_shape shape) {
    reel_optim sgd = parallel_sgd(model, true);
    for (int step = 0; step < 2; step++) {
        reel_tensor x = reel_set_requires_grad(reel_clone(share_of(noise(shape, step))), true);
        reel_tensor y = reel_forward(model, x);
        assert_as_alone(joined(y, shape.dim[0]), 1e-5);
        reel_backward(y, .gradient = share_of(noise(shape, 10 + step)));
        assert_as_alone(joined(reel_grad(x), shape.dim[0]), 2e-5);
        /* The step takes the mean over ranks of what one process has the sum of. */
        reel_optim_set_lr(sgd, 0, 0.05 * RANKS);
        reel_optim_step(sgd);
        assert_as_alone(state_of(model), 1e-5);
    }
}

TEST(values_gradients_and_running_statistics_are_those_of_one_process) {
    expect_one_process_values(reel_nn_batch_norm(3), REEL_SHAPE(11, 3));
    expect_one_process_values(reel_nn_batch_norm(2, .momentum = 0.3), REEL_SHAPE(10, 2, 3, 2));
}

TEST(a_share_may_be_empty_or_one_value) {
    expect_one_process_values(reel_nn_batch_norm(3), REEL_SHAPE(4, 3));
    expect_one_process_values(reel_nn_batch_norm(2), REEL_SHAPE(1, 2, 5));
}

TEST(with_its_fused_relu) {
    expect_one_process_values(reel_sequential(reel_nn_batch_norm(2), reel_nn_relu()),
                              REEL_SHAPE(5, 2, 3, 2));
}

TEST(without_weights_or_running_statistics) {
    expect_one_process_values(
        reel_sequential(reel_nn_linear(3, 3),
                        reel_nn_batch_norm(3, .affine = false, .track_running_stats = false)),
        REEL_SHAPE(9, 3));
}

TEST(a_large_mean_does_not_cancel_the_variance) {
    reel_module norm = reel_nn_batch_norm(1);
    parallel_sgd(norm, true);
    reel_tensor x = TENSOR(REEL_F32, REEL_SHAPE(4, 1), 40000, 40001, 40002, 40003);
    assert_values(joined(reel_forward(norm, share_of(x)), 4), 1e-4, -1.3416, -0.4472, 0.4472,
                  1.3416);
}

TEST(one_value_on_all_ranks_together_is_an_error) {
    reel_module norm = reel_nn_batch_norm(2);
    parallel_sgd(norm, true);
    reel_tensor before = state_of(norm);
    reel_forward(norm, share_of(noise(REEL_SHAPE(1, 2), 0)));
    assert_error(REEL_ERROR_SHAPE, "per channel");
    assert_same_bits(state_of(norm), before);
}

TEST(an_overflow_on_one_rank_leaves_the_running_statistics) {
    reel_module norm = reel_nn_batch_norm(2, .momentum = 1);
    parallel_sgd(norm, true);
    reel_forward(norm, TENSOR(REEL_F32, REEL_SHAPE(2, 2), IS_LAST ? INFINITY : 1, 3, 2, 5));
    assert_values(reel_module_tensor(norm, "running_mean"), 1e-6, 0, 4);
    assert_values(reel_module_tensor(norm, "running_var"), 1e-6, 1, 2.0 * RANKS / (2 * RANKS - 1));
}

TEST(a_convnet_with_counted_uneven_shares_trains_as_one_process) {
    for (int recomputed = 0; recomputed < 2; recomputed++) {
        reel_module net = new_convnet();
        reel_set_recompute(net, recomputed);
        reel_optim sgd = parallel_sgd(net, true);
        for (int step = 0; step < 4; step++) {
            classify(net, REEL_SHAPE(step == 1 ? 2 : 7, 2, 4, 4), step);
            if (step >= 2) classify(net, REEL_SHAPE(3, 2, 4, 4), 20 + step);
            reel_optim_step(sgd);
        }
        assert_as_alone(state_of(net), 1e-5);
    }
}

TEST(one_rank_may_evaluate_by_itself) {
    reel_module norm = reel_nn_batch_norm(1, .eps = 0);
    parallel_sgd(norm, true);
    reel_eval(norm);
    if (IS_LAST) assert_values(reel_forward(norm, TENSOR(REEL_F32, REEL_SHAPE(1, 1), 3)), 0, 3);
    assert_int_equal(reel_barrier(), REEL_OK);
}

static reel_tensor loss_on_noise(void *model) {
    return total(reel_exp(reel_forward(model, noise(REEL_SHAPE(4, 3), 7))));
}

TEST(one_rank_may_call_the_doctor_by_itself) {
    reel_module model = reel_sequential(reel_nn_linear(3, 3), reel_nn_batch_norm(3));
    reel_optim sgd = parallel_sgd(model, true);
    reel_tensor y = reel_forward(model, share_of(noise(REEL_SHAPE(9, 3), 0)));
    if (IS_LAST) assert_non_null(reel_doctor(model, loss_on_noise, model));
    reel_backward(y, .gradient = share_of(noise(REEL_SHAPE(9, 3), 1)));
    reel_optim_set_lr(sgd, 0, 0.05 * RANKS);
    reel_optim_step(sgd);
    assert_as_alone(state_of(model), 1e-5);
}

TEST(unsynchronized_it_is_local_and_a_step_spreads_rank_0s_statistics) {
    reel_module norm = reel_nn_batch_norm(1, .momentum = 1);
    reel_optim sgd = parallel_sgd(norm, false);
    for (int pass = 0; pass <= RANK; pass++) {
        reel_tensor y = reel_forward(norm, TENSOR(REEL_F32, REEL_SHAPE(2, 1), 1, 3 + 2 * RANK));
        assert_values(y, 1e-4, -1, 1);
        reel_backward(total(y));
    }
    assert_values(reel_module_tensor(norm, "running_mean"), 1e-6, 2 + RANK);
    assert_true(reel_optim_step(sgd));
    assert_values(flat(reel_params_matching(reel_buffers(norm), "running_*")), 1e-6, 2, 2);
    assert_same_on_all_ranks(weights_of(norm));
}

int run_batch_norm(void) {
    const struct CMUnitTest tests[] = {
        RANK_CASE(values_gradients_and_running_statistics_are_those_of_one_process),
        RANK_CASE(a_share_may_be_empty_or_one_value),
        RANK_CASE(with_its_fused_relu),
        RANK_CASE(without_weights_or_running_statistics),
        RANK_CASE(a_large_mean_does_not_cancel_the_variance),
        RANK_CASE(one_value_on_all_ranks_together_is_an_error),
        RANK_CASE(an_overflow_on_one_rank_leaves_the_running_statistics),
        RANK_CASE(a_convnet_with_counted_uneven_shares_trains_as_one_process),
        RANK_CASE(one_rank_may_evaluate_by_itself),
        RANK_CASE(one_rank_may_call_the_doctor_by_itself),
        RANK_CASE(unsynchronized_it_is_local_and_a_step_spreads_rank_0s_statistics),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
