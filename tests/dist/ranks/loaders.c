/* Loaders in a world. */
#include "tests/dist/ranks/problems.h"

enum { SAMPLES = 23, BATCH = 7 }; /* the last batch leaves some ranks without a sample */

static reel_dataset numbers(int64_t count) {
    return reel_dataset_of(reel_arange(count, REEL_I64), NULL);
}

/* The shares of all ranks, in their order, and then zeros. */
static reel_tensor whole_batch(reel_batch batch) {
    assert_int_equal(reel_size(batch.x, 0), batch.size);
    reel_tensor sizes = reel_all_gather(VECTOR(batch.size));
    int64_t first = (int64_t)reel_item(total(reel_slice(sizes, 0, 0, RANK, 1)));
    assert_true(reel_item(reel_max(sizes, REEL_ALL_AXES, false)) - (double)batch.size <= 1);
    reel_tensor all = reel_zeros(REEL_SHAPE(BATCH), REEL_I64);
    reel_assign(reel_slice(all, 0, first, first + batch.size, 1), batch.x);
    return reel_all_reduce(all, REEL_COMBINE_SUM);
}

TEST(the_ranks_share_the_batches_of_one_process) {
    for (int drop_last = 0; drop_last < 2; drop_last++) {
        reel_loader loader = reel_loader_new(numbers(SAMPLES), .batch_size = BATCH, .shuffle = true,
                                             .seed = 5, .drop_last = drop_last);
        assert_int_equal(reel_loader_batches(loader), 4 - drop_last);
        int64_t taken = 0;
        while (reel_ok() && reel_loader_epoch(loader) < 2) {
            reel_batch batch = reel_loader_next(loader);
            assert_as_alone(whole_batch(batch), 0);
            taken += batch.size;
        }
        assert_true(reel_sum_over_ranks((double)taken) == 2 * (drop_last ? 3 * BATCH : SAMPLES));
    }
}

TEST(with_no_seed_the_order_is_that_of_rank_0s_stream) {
    reel_dataset set = numbers(SAMPLES);
    reel_seed(7 + (uint64_t)RANK);
    reel_loader shared = reel_loader_new(set, .batch_size = BATCH, .shuffle = true);
    reel_loader alone = reel_loader_new(set, .batch_size = BATCH, .shuffle = true, .seed = 7,
                                        .sharding = REEL_UNSHARDED);
    assert_same_bits(whole_batch(reel_loader_next(shared)), reel_loader_next(alone).x);
}

TEST(shares_of_different_orders_are_refused) {
    if (reel_world_size() == 1) return;
    reel_loader_new(numbers(SAMPLES), .shuffle = true, .seed = (uint64_t)reel_world_rank());
    assert_error(REEL_ERROR_RANKS, "the same seed");
    reel_loader_new(numbers(SAMPLES + reel_world_rank()));
    assert_error(REEL_ERROR_RANKS, "the same size of dataset");
}

TEST(an_unsharded_loader_gives_every_rank_all) {
    reel_loader loader = reel_loader_new(numbers(SAMPLES), .batch_size = BATCH, .shuffle = true,
                                         .sharding = REEL_UNSHARDED);
    assert_as_alone(reel_loader_next(loader).x, 0);
}

TEST(evaluation_counts_each_sample_once) {
    reel_module mlp = new_mlp();
    reel_dataset set = reel_dataset_of(noise(REEL_SHAPE(SAMPLES, FEATURES), 3),
                                       integers(REEL_SHAPE(SAMPLES), CLASSES, 4));
    reel_loader loader = reel_loader_new(set, .batch_size = BATCH);
    reel_no_grad();
    double right = 0, seen = 0, loss = 0;
    while (reel_ok() && reel_loader_epoch(loader) == 0) {
        reel_batch batch = reel_loader_next(loader);
        reel_tensor logits = reel_forward(mlp, batch.x);
        right += reel_item(total(reel_eq(reel_argmax(logits, 1, false), batch.y)));
        loss += reel_item(reel_cross_entropy(logits, batch.y)) * (double)batch.size;
        seen += (double)batch.size;
    }
    assert_true(reel_sum_over_ranks(seen) == SAMPLES);
    assert_as_alone(VECTOR(reel_sum_over_ranks(right)), 0);
    assert_as_alone(VECTOR(reel_sum_over_ranks(loss) / SAMPLES), 1e-6);
}

/* The gradient is the mean of the samples. Rank 0 has 0 to 4, and each of the others 0 to 3. */
TEST(one_rank_has_three_batches_and_the_others_two) {
    reel_loader loader =
        reel_loader_new(numbers(RANK == 0 ? 5 : 4), .batch_size = 2, .sharding = REEL_LOCAL_DATA);
    assert_int_equal(reel_loader_batches(loader), 3);
    reel_params w = zero_vectors(1, 1);
    reel_optim sgd = reel_sgd(w, .lr = 1);
    make_parallel(NULL, sgd);
    while (reel_ok() && reel_loader_epoch(loader) < 2) {
        bool is_last = reel_loader_steps(loader) % 3 == 2;
        reel_batch batch = reel_loader_next(loader);
        assert_int_equal(batch.size, is_last ? RANK == 0 : 2);
        reel_tensor losses = reel_mul(reel_params_at(w, 0), batch.x);
        reel_backward(reel_mean(losses, REEL_ALL_AXES, false), .count = batch.size);
        reel_optim_step(sgd);
    }
    assert_int_equal(reel_optim_steps(sgd), 6);
    assert_values(flat(w), 1e-5, -2 * (0.5 + 2.5 + 4));
    assert_same_on_all_ranks(flat(w));
}

TEST(local_data_is_used_whole_in_every_epoch) {
    int64_t count = IS_LAST ? 9 : 2 * RANK;
    reel_loader loader = reel_loader_new(numbers(count), .batch_size = 4, .shuffle = true,
                                         .sharding = REEL_LOCAL_DATA);
    for (int epoch = 0; epoch < 2; epoch++) {
        reel_tensor parts[3];
        for (int i = 0; i < 3; i++) parts[i] = reel_loader_next(loader).x;
        assert_int_equal(reel_loader_epoch(loader), epoch + 1);
        assert_same_bits(reel_sort(reel_cat(parts, 3, 0), 0, false, NULL),
                         reel_arange(count, REEL_I64));
    }
}

TEST(a_local_loader_that_one_rank_cannot_make_fails_on_all) {
    reel_loader_new(numbers(4), .batch_size = IS_LAST ? 0 : 2, .sharding = REEL_LOCAL_DATA);
    assert_last_rank_failed(REEL_ERROR_ARGUMENT, "batch");
    reel_loader_new(IS_LAST ? NULL : numbers(4), .sharding = REEL_LOCAL_DATA);
    assert_last_rank_failed(REEL_ERROR_HANDLE, "dataset");
    need_other_ranks();
    reel_loader_new(numbers(4), .batch_size = 1 + IS_LAST, .sharding = REEL_LOCAL_DATA);
    assert_error(REEL_ERROR_RANKS, "same batch");
}

TEST(an_error_on_one_rank_leaves_all_at_the_same_place) {
    need_other_ranks();
    for (reel_sharding how = REEL_SHARDED; how <= REEL_LOCAL_DATA; how++) {
        reel_loader loader =
            reel_loader_new(numbers(SAMPLES), .batch_size = BATCH, .sharding = how);
        reel_loader_next(loader);
        if (IS_LAST) reel_fail(REEL_ERROR_NUMERIC, "the first micro-batch failed");
        reel_loader_next(loader);
        reel_barrier();
        assert_last_rank_failed(REEL_ERROR_NUMERIC, "micro-batch");
        assert_int_equal(reel_loader_steps(loader), 2);
        assert_true(reel_item(reel_select(reel_loader_next(loader).x, 0, 0)) >= 2 * BATCH);
    }
}

static void add_noise(void *context, int64_t index, reel_sample sample) {
    (void)context;
    reel_tensor noise = reel_randint(REEL_NO_DIMS, 0, 1000000);
    reel_sample_set(sample, "x", reel_add(reel_integer(index), noise));
    reel_sample_set(sample, "words", reel_ones(REEL_SHAPE(index % 4, 3), REEL_U8));
}

static void assert_has_words(reel_batch batch) {
    reel_tensor words = reel_batch_field(batch, "words");
    assert_int_equal(reel_dtype_of(words), REEL_U8);
    assert_int_equal(reel_size(words, 0), batch.size);
    assert_int_equal(reel_size(words, 2), 3);
    assert_int_equal(reel_size(reel_batch_field(batch, "lengths"), 0), batch.size);
}

TEST(random_samples_are_those_of_one_process) {
    reel_loader loader =
        reel_loader_new(reel_dataset_from(SAMPLES - 1, add_noise, NULL), .batch_size = BATCH,
                        .weights = reel_arange(SAMPLES - 1, REEL_F32),
                        .pad = {{"words", .lengths = "lengths"}}, .prefetch = 2);
    while (reel_ok() && reel_loader_epoch(loader) < 2) {
        reel_batch batch = reel_loader_next(loader);
        assert_has_words(batch);
        assert_as_alone(whole_batch(batch), 0);
    }
    need_other_ranks();
    reel_loader_new(numbers(2), .weights = VECTOR(1, 1 + IS_LAST));
    assert_error(REEL_ERROR_RANKS, "the same weights");
}

TEST(a_rank_with_no_data_gets_batches_with_the_right_fields) {
    reel_dataset endless = reel_dataset_from(REEL_ENDLESS, add_noise, NULL);
    reel_dataset empty[] = {reel_dataset_range(endless, 0, 0),
                            reel_dataset_map(numbers(0), add_noise, NULL)};
    for (int i = 0; i < 2; i++) {
        reel_loader loader =
            reel_loader_new(IS_LAST ? endless : empty[i], .batch_size = 2,
                            .sharding = REEL_LOCAL_DATA, .pad = {{"words", .lengths = "lengths"}});
        assert_int_equal(reel_loader_batches(loader), REEL_ENDLESS);
        reel_batch batch = reel_loader_next(loader);
        assert_int_equal(batch.size, IS_LAST ? 2 : 0);
        assert_has_words(batch);
    }
}

TEST(ranks_with_local_data_draw_their_own_numbers) {
    need_other_ranks();
    reel_dataset set = reel_dataset_from(REEL_ENDLESS, add_noise, NULL);
    reel_tensor drawn =
        reel_all_gather(reel_loader_next(reel_loader_new(set, .sharding = REEL_LOCAL_DATA)).x);
    assert_true(reel_item(reel_select(drawn, 0, 0)) != reel_item(reel_select(drawn, 0, 1)));
    reel_loader_new(set, .seed = IS_LAST, .sharding = REEL_LOCAL_DATA);
    assert_error(REEL_ERROR_RANKS, "the same seed");
}

int run_loaders(void) {
    const struct CMUnitTest tests[] = {
        RANK_CASE(the_ranks_share_the_batches_of_one_process),
        RANK_CASE(with_no_seed_the_order_is_that_of_rank_0s_stream),
        RANK_CASE(shares_of_different_orders_are_refused),
        RANK_CASE(an_unsharded_loader_gives_every_rank_all),
        RANK_CASE(evaluation_counts_each_sample_once),
        RANK_CASE(one_rank_has_three_batches_and_the_others_two),
        RANK_CASE(local_data_is_used_whole_in_every_epoch),
        RANK_CASE(a_local_loader_that_one_rank_cannot_make_fails_on_all),
        RANK_CASE(an_error_on_one_rank_leaves_all_at_the_same_place),
        RANK_CASE(random_samples_are_those_of_one_process),
        RANK_CASE(a_rank_with_no_data_gets_batches_with_the_right_fields),
        RANK_CASE(ranks_with_local_data_draw_their_own_numbers),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
