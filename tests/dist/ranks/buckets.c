/* Backward sends buckets before it knows what the program will do next. */
#include "tests/dist/ranks/problems.h"

enum { LENGTH = 4096 }; /* too long for MPI to send at once, so a bucket stays in flight */

/* It has had one step of one pass, so its next pass sends every bucket. */
static reel_optim eager_sgd(reel_params params, bool sharded) {
    reel_optim sgd = reel_sgd(params, .lr = 1);
    make_parallel(NULL, sgd, .bucket_bytes = LENGTH * sizeof(float), .shard_optimizer = sharded);
    pull(params, 0, REEL_UNCOUNTED);
    assert_true(reel_optim_step(sgd) || report_error());
    return sgd;
}

TEST(gradients_may_be_replaced_or_cleared_after_they_were_sent) {
    need_other_ranks();
    for (int sharded = 0; sharded < 2; sharded++) {
        reel_params w = zero_vectors(4, LENGTH);
        reel_tensor a = reel_params_at(w, 0), b = reel_params_at(w, 1), c = reel_params_at(w, 2);
        reel_optim sgd = eager_sgd(w, sharded);
        pull(w, 12, REEL_UNCOUNTED);
        assert_int_equal(reel_buckets(sgd, REEL_BUCKETS_SENT_EARLY), 4);
        if (RANK == 0) reel_set_grad(a, reel_full_like(a, 24));
        if (IS_LAST) reel_set_grad(b, NULL);
        reel_set_grad(c, NULL);
        assert_true(reel_optim_step(sgd) || report_error());
        assert_all(a, 1e-5, -12 - 12.0 / RANKS);
        assert_all(b, 1e-5, -12 + 12.0 / RANKS);
        assert_all(c, 0, 0);
        assert_all(reel_params_at(w, 3), 1e-5, -12);
    }
}

TEST(a_pass_may_be_thrown_away_and_made_again) {
    reel_params w = zero_vectors(2, LENGTH);
    reel_optim sgd = eager_sgd(w, false);
    pull(w, 1000, 7);
    reel_zero_grad(w);
    pull(w, 3, 1 + RANK);
    assert_true(reel_optim_step(sgd) || report_error());
    assert_all(flat(w), 1e-6, -3);
}

TEST(other_collectives_may_come_between_backward_and_the_step) {
    reel_params w = zero_vectors(3, LENGTH);
    reel_optim sgd = eager_sgd(w, false);
    for (int step = 1; step <= RANKS; step++) {
        if (RANK < step) pull(w, 2, 1);
        assert_values(reel_all_reduce(VECTOR(1), REEL_COMBINE_SUM), 0, RANKS);
        assert_true(reel_sum_over_ranks(1) == RANKS);
        assert_true(reel_optim_step(sgd) || report_error());
        assert_all(flat(w), 1e-5, -2 * step);
    }
}

/* Giving memory back waits for all of a GPU's work, and so for the buckets of the other ranks. */
TEST(a_rank_that_alone_has_sent_may_wait_for_its_device) {
    reel_params w = zero_vectors(3, LENGTH);
    reel_optim sgd = eager_sgd(w, false);
    for (int sender = 0; sender < RANKS; sender++) {
        if (RANK == sender) pull(w, 2, 1);
        reel_scope scope = reel_scope_open();
        reel_materialize(reel_ones(REEL_SHAPE(LENGTH), REEL_F32));
        reel_scope_close(scope);
        reel_empty_cache(test_device());
        if (sender % 2) reel_barrier();
        assert_true(reel_optim_step(sgd) || report_error());
    }
    assert_all(flat(w), 1e-5, -2 * RANKS);
}

TEST(an_optimizer_may_end_with_buckets_in_flight) {
    for (int senders = RANKS; senders > 0; senders--) {
        reel_scope scope = reel_scope_open();
        reel_params w = zero_vectors(3, LENGTH);
        eager_sgd(w, false);
        if (RANK < senders) pull(w, 5, 1);
        reel_scope_close(scope);
        reel_empty_cache(test_device());
        reel_tensor reuses_the_memory = reel_materialize(reel_ones(REEL_SHAPE(LENGTH), REEL_F32));
        assert_values(reel_all_reduce(VECTOR(1), REEL_COMBINE_SUM), 0, RANKS);
        assert_all(reuses_the_memory, 0, 1);
    }
}

TEST(two_optimizers_may_get_their_gradients_in_any_order) {
    reel_params first = zero_vectors(2, LENGTH), second = zero_vectors(3, LENGTH / 2);
    reel_optim one = eager_sgd(first, false), two = eager_sgd(second, true);
    for (int step = 1; step <= 3; step++) {
        bool swapped = (RANK + step) % 2, idle = step == 3 && RANK > 0;
        if (!idle) pull(swapped ? second : first, swapped ? 2 : 1, 1);
        if (!idle) pull(swapped ? first : second, swapped ? 1 : 2, 1);
        assert_true(reel_optim_step(one) || report_error());
        assert_true(reel_optim_step(two) || report_error());
        assert_all(flat(first), 1e-5, -step);
        assert_all(flat(second), 1e-5, -2 * step);
    }
}

TEST(one_pass_may_feed_two_optimizers) {
    reel_module mlp = new_mlp();
    reel_params all = reel_parameters(mlp);
    reel_optim matrices = reel_sgd(reel_params_of_rank(all, 2, 2), .lr = 0.3, .momentum = 0.5);
    reel_optim vectors = reel_sgd(reel_params_of_rank(all, 0, 1), .lr = 0.2);
    make_parallel(mlp, matrices, .bucket_bytes = SMALL_BUCKETS);
    make_parallel(mlp, vectors, .bucket_bytes = 16);
    for (int step = 0; step < 4; step++) {
        int64_t rows = step == 2 ? 1 : 9;
        if (rows > 1 || IS_LAST) classify(mlp, REEL_SHAPE(rows, FEATURES), step);
        reel_optim_step(vectors);
        reel_optim_step(matrices);
    }
    assert_as_alone(weights_of(mlp), 1e-6);
}

static void judge(reel_module critic, reel_tensor samples, int64_t verdict, reel_params only) {
    int64_t count = reel_size(samples, 0);
    reel_tensor verdicts = reel_full(REEL_SHAPE(count), (double)verdict, REEL_I64);
    reel_backward(reel_cross_entropy(reel_forward(critic, samples), verdicts), .count = count,
                  .only = only);
}

TEST(a_gan_matches_one_process) {
    reel_module critic = new_mlp();
    reel_module maker = reel_sequential(reel_nn_linear(2, 8), reel_nn_batch_norm(8), reel_nn_tanh(),
                                        reel_nn_linear(8, FEATURES));
    reel_optim critic_sgd = reel_sgd(reel_parameters(critic), .lr = 0.2);
    reel_optim maker_sgd = reel_sgd(reel_parameters(maker), .lr = 0.2);
    make_parallel(critic, critic_sgd, .bucket_bytes = SMALL_BUCKETS);
    make_parallel(maker, maker_sgd, .bucket_bytes = SMALL_BUCKETS);
    for (int step = 0; step < 6; step++) {
        reel_tensor fake = reel_forward(maker, share_of(noise(REEL_SHAPE(8, 2), step)));
        reel_zero_grad(reel_parameters(critic));
        judge(critic, share_of(noise(REEL_SHAPE(7, FEATURES), 50 + step)), 1, NULL);
        judge(critic, reel_detach(fake), 0, NULL);
        reel_optim_step(critic_sgd);
        /* In the first steps this leaves the critic a gradient that is never used. */
        judge(critic, fake, 1, step < 3 ? NULL : reel_parameters(maker));
        reel_optim_step(maker_sgd);
    }
    assert_as_alone(weights_of(critic), 1e-5);
    assert_as_alone(state_of(maker), 1e-5);
}

int run_buckets(void) {
    const struct CMUnitTest tests[] = {
        RANK_CASE(gradients_may_be_replaced_or_cleared_after_they_were_sent),
        RANK_CASE(a_pass_may_be_thrown_away_and_made_again),
        RANK_CASE(other_collectives_may_come_between_backward_and_the_step),
        RANK_CASE(a_rank_that_alone_has_sent_may_wait_for_its_device),
        RANK_CASE(an_optimizer_may_end_with_buckets_in_flight),
        RANK_CASE(two_optimizers_may_get_their_gradients_in_any_order),
        RANK_CASE(one_pass_may_feed_two_optimizers),
        RANK_CASE(a_gan_matches_one_process),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
