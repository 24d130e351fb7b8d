#include "autograd/state.h"
#include "data/shuffle.h"
#include "tests/support/support.h"

#include <math.h>
#include <string.h>

/* Sample i is i, and its label is -i. */
static reel_dataset numbers(int64_t count) {
    reel_tensor x = reel_arange(count, REEL_I64);
    return reel_dataset_of(x, reel_neg(x));
}

/* Takes batches until they hold exactly `count` samples. */
static reel_tensor take(reel_loader loader, int64_t count) {
    reel_tensor taken = reel_zeros(REEL_SHAPE(count), REEL_I64);
    for (int64_t done = 0; reel_ok() && done < count;) {
        reel_batch batch = reel_loader_next(loader);
        assert_same_bits(batch.y, reel_neg(batch.x));
        reel_assign(reel_slice(taken, 0, done, done + batch.size, 1), batch.x);
        done += batch.size;
    }
    return taken;
}

/* Where a checkpoint would write the entry. */
static int64_t *state_number(reel_loader loader, const char *name) {
    rl_state state = {0};
    int64_t *number = NULL;
    assert_true(rl_state_collect(loader, &state));
    for (int i = 0; i < state.count; i++)
        if (strcmp(state.items[i].name, name) == 0) number = state.items[i].number;
    rl_state_free(&state);
    return number;
}

static void set_state(reel_loader loader, const char *name, int64_t value) {
    int64_t *number = state_number(loader, name);
    assert_non_null(number);
    if (number) *number = value;
}

TEST(batches_come_in_order_and_epochs_follow_each_other) {
    reel_loader loader = reel_loader_new(numbers(5), .batch_size = 2);
    assert_int_equal(reel_loader_batches(loader), 3);
    assert_values(reel_loader_next(loader).x, 0, 0, 1);
    assert_values(reel_loader_next(loader).x, 0, 2, 3);
    assert_int_equal(reel_loader_epoch(loader), 0);
    reel_batch last = reel_loader_next(loader);
    assert_values(last.y, 0, -4);
    assert_int_equal(last.size, 1);
    assert_int_equal(reel_loader_epoch(loader), 1);
    assert_values(reel_loader_next(loader).x, 0, 0, 1);
    assert_int_equal(reel_loader_steps(loader), 4);
}

TEST(drop_last_leaves_out_only_a_short_batch) {
    reel_loader loader = reel_loader_new(numbers(5), .batch_size = 2, .drop_last = true);
    assert_int_equal(reel_loader_batches(loader), 2);
    assert_values(take(loader, 8), 0, 0, 1, 2, 3, 0, 1, 2, 3);
    assert_int_equal(reel_loader_epoch(loader), 2);
    loader = reel_loader_new(numbers(4), .batch_size = 2, .drop_last = true);
    assert_values(take(loader, 6), 0, 0, 1, 2, 3, 0, 1);
}

TEST(a_batch_may_be_larger_than_the_dataset) {
    reel_loader loader = reel_loader_new(numbers(3), .batch_size = INT64_MAX);
    assert_int_equal(reel_loader_batches(loader), 1);
    assert_values(reel_loader_next(loader).x, 0, 0, 1, 2);
}

/* Checkpoints depend on these orders. They were worked out by a separate program, from the
 * definitions of Philox and of the shuffle. */
TEST(the_order_depends_on_seed_and_epoch_alone) {
    for (int64_t batch = 1; batch <= 11; batch++) {
        reel_seed((uint64_t)batch);
        reel_loader loader =
            reel_loader_new(numbers(10), .batch_size = batch, .shuffle = true, .seed = 7);
        assert_values(take(loader, 10), 0, 1, 2, 9, 4, 0, 5, 8, 3, 7, 6);
        assert_values(take(loader, 10), 0, 0, 3, 2, 8, 9, 5, 6, 7, 4, 1);
    }
}

TEST(an_epoch_has_each_sample_once) {
    enum { COUNT = 1009 };
    int64_t taken[COUNT], seen[COUNT] = {0};
    reel_copy_out(take(reel_loader_new(numbers(COUNT), .batch_size = 64, .shuffle = true), COUNT),
                  taken, REEL_I64, NULL);
    assert_ok();
    for (int i = 0; i < COUNT; i++) seen[taken[i]]++;
    for (int i = 0; i < COUNT; i++) assert_int_equal(seen[i], 1);
}

/* Pearson's statistic lies within four deviations of its mean, on either side. */
static void assert_uniform(const int *times, int cells, int possible, int draws) {
    double expected = (double)draws / possible, statistic = -draws;
    int seen = 0;
    for (int i = 0; i < cells; i++) {
        statistic += (double)times[i] * times[i] / expected;
        seen += times[i] > 0;
    }
    assert_int_equal(seen, possible);
    assert_true(fabs(statistic - (possible - 1)) < 4 * sqrt(2.0 * (possible - 1)));
}

/* Whole orders of up to 5 samples, and for larger sizes the first two. */
TEST(all_orders_are_equally_likely) {
    enum { DRAWS = 12000, CELLS = 5 * 5 * 5 * 5 * 5 };
    const int cases[][2] = {{2, 2}, {3, 3}, {4, 4}, {5, 5}, {16, 2}, {23, 2}};
    for (int c = 0; c < RL_COUNT(cases); c++) {
        int size = cases[c][0], places = cases[c][1], times[CELLS] = {0}, possible = 1;
        for (int i = 0; i < places; i++) possible *= size - i;
        for (int draw = 0; draw < DRAWS; draw++) {
            int64_t order[] = {0, 1, 2, 3, 4}, cell = 0;
            rl_shuffle shuffle = {size, (uint64_t)draw % 100, RL_FOR_SHUFFLES, draw / 100};
            rl_permute(shuffle, order, places);
            for (int i = 0; i < places; i++) cell = cell * size + order[i];
            times[cell]++;
        }
        assert_uniform(times, CELLS, possible, DRAWS);
    }
}

static void make_index(void *context, int64_t index, reel_sample sample) {
    (void)context;
    reel_sample_set(sample, "x", reel_integer(index));
}

TEST(ten_billion_samples_need_no_table) {
    reel_loader loader = reel_loader_new(reel_dataset_from(10000000000, make_index, NULL),
                                         .batch_size = 3, .shuffle = true, .seed = 7);
    set_state(loader, "epoch", 3);
    set_state(loader, "position", 9000000000);
    assert_values(reel_loader_next(loader).x, 0, 5658278883, 8096135518, 4380737158);
}

TEST(samples_may_be_strided_and_have_axes) {
    reel_tensor x = reel_transpose(TENSOR(REEL_F16, REEL_SHAPE(2, 3), 0, 1, 2, 10, 11, 12), 0, 1);
    reel_dataset dataset = reel_dataset_of(x, reel_arange(3, REEL_F16));
    for (int shuffle = 0; shuffle < 2; shuffle++) {
        reel_batch batch =
            reel_loader_next(reel_loader_new(dataset, .batch_size = 3, .shuffle = shuffle));
        assert_same_bits(reel_select(batch.x, 1, 0), batch.y);
        assert_same_bits(reel_select(batch.x, 1, 1), reel_add(batch.y, reel_scalar(10)));
    }
}

TEST(a_batch_is_a_copy) {
    for (int shuffle = 0; shuffle < 2; shuffle++) {
        reel_tensor x = VECTOR(5, 5);
        reel_loader loader =
            reel_loader_new(reel_dataset_of(x, NULL), .batch_size = 2, .shuffle = shuffle);
        reel_assign(reel_loader_next(loader).x, reel_scalar(0));
        reel_tensor earlier = reel_loader_next(loader).x;
        reel_assign(x, reel_scalar(1));
        assert_values(earlier, 0, 5, 5);
    }
}

TEST(a_restored_place_serves_any_batch_size) {
    reel_loader loader = reel_loader_new(numbers(10), .batch_size = 4, .shuffle = true, .seed = 99);
    reel_loader_next(loader); /* so that it has another seed's order of the same epoch at hand */
    set_state(loader, "seed", 7);
    set_state(loader, "position", 3);
    reel_loader unbroken =
        reel_loader_new(numbers(10), .batch_size = 1, .shuffle = true, .seed = 7);
    take(unbroken, 3);
    assert_same_bits(take(loader, 17), take(unbroken, 17));
}

TEST(a_restored_place_may_leave_drop_last_no_batch) {
    reel_loader loader = reel_loader_new(numbers(10), .batch_size = 4, .drop_last = true);
    set_state(loader, "position", 7);
    assert_int_equal(reel_loader_epoch(loader), 1);
    assert_values(reel_loader_next(loader).x, 0, 0, 1, 2, 3);
    assert_int_equal(reel_loader_epoch(loader), 1);
}

TEST(an_impossible_place_is_refused) {
    const struct {
        const char *name;
        int64_t value;
    } cases[] = {{"position", -1},     {"position", 10}, {"position", INT64_MIN}, {"epoch", -1},
                 {"epoch", INT64_MAX}, {"steps", -1},    {"steps", INT64_MAX}};
    for (int i = 0; i < RL_COUNT(cases); i++) {
        reel_loader loader = reel_loader_new(numbers(10), .batch_size = 10, .shuffle = true);
        set_state(loader, cases[i].name, cases[i].value);
        assert_int_equal(reel_loader_next(loader).size, 0);
        assert_error(REEL_ERROR_FORMAT, "impossible place", "of 10 samples");
    }
}

TEST(a_failure_does_not_move_the_position) {
    reel_dataset dataset = reel_dataset_of(reel_randn(REEL_SHAPE(4, 4096), REEL_F32), NULL);
    reel_loader loader = reel_loader_new(dataset, .batch_size = 2, .shuffle = true);
    reel_set_memory_limit(REEL_CPU, reel_memory(REEL_CPU, REEL_MEMORY_LIVE));
    reel_empty_cache(REEL_CPU);
    reel_batch failed = reel_loader_next(loader);
    assert_true(failed.x && !reel_is_live(failed.x));
    reel_set_memory_limit(REEL_CPU, SIZE_MAX);
    reel_loader_next(loader); /* while the error stands */
    assert_error(REEL_ERROR_MEMORY, "memory");
    assert_int_equal(reel_loader_steps(loader), 0);
    assert_same_bits(
        reel_loader_next(loader).x,
        reel_loader_next(reel_loader_new(dataset, .batch_size = 2, .shuffle = true)).x);
}

TEST(later_epochs_ask_for_no_tensor_memory) {
    reel_loader loader = reel_loader_new(numbers(100), .batch_size = 32, .shuffle = true);
    size_t allocations = 0;
    while (reel_ok() && reel_loader_epoch(loader) < 50) {
        reel_scope step = reel_scope_open();
        bool warming_up = reel_loader_epoch(loader) == 0;
        reel_loader_next(loader);
        reel_scope_close(step);
        if (warming_up) allocations = reel_memory(REEL_CPU, REEL_MEMORY_SYSTEM_ALLOCATIONS);
    }
    assert_int_equal(reel_memory(REEL_CPU, REEL_MEMORY_SYSTEM_ALLOCATIONS), allocations);
}

TEST(options_that_give_no_batches_are_refused) {
    reel_loader_new(numbers(3), .batch_size = 0);
    assert_error(REEL_ERROR_ARGUMENT, "batch_size must be at least 1, not 0");
    reel_loader_new(numbers(3), .batch_size = 4, .drop_last = true);
    assert_error(REEL_ERROR_ARGUMENT, "drop_last", "3 samples");
    reel_loader_new(numbers(0));
    assert_error(REEL_ERROR_ARGUMENT, "empty");
    reel_loader_next((reel_loader)numbers(3));
    assert_error(REEL_ERROR_HANDLE, "loader", "dataset");
}

TEST(the_default_is_one_sample_at_a_time_in_order) {
    reel_loader_options options;
    reel_loader_defaults(&options, sizeof options);
    assert_values(reel_loader_next(reel_loader_new_with(numbers(9), &options)).x, 0, 0);
    assert_values(reel_loader_next(reel_loader_new_with(numbers(9), NULL)).x, 0, 0);
}

/* The first draws were worked out by a separate program. No count's deviation is above 45. */
TEST(weighted_draws_follow_the_weights) {
    reel_tensor weights = TENSOR(REEL_F64, REEL_SHAPE(4), 4e307, 0, 12e307, 16e307);
    reel_loader loader =
        reel_loader_new(numbers(4), .batch_size = 3, .weights = weights, .seed = 7);
    reel_assign(weights, reel_scalar(1));
    assert_values(take(loader, 12), 0, 0, 3, 3, 3, 3, 2, 2, 2, 3, 3, 0, 0);

    weights = reel_reshape(reel_expand(VECTOR(1, 0, 3, 4), REEL_SHAPE(2000, 4)), REEL_SHAPE(8000));
    int64_t drawn[8000], times[4] = {0};
    loader = reel_loader_new(numbers(8000), .batch_size = 8000, .weights = weights);
    assert_int_equal(reel_copy_out(reel_loader_next(loader).x, drawn, REEL_I64, NULL), REEL_OK);
    for (int i = 0; i < 8000; i++) times[drawn[i] % 4]++;
    assert_in_range(times[0], 850, 1150);
    assert_int_equal(times[1], 0);
    assert_in_range(times[2], 2850, 3150);
}

TEST(bad_weights_are_refused) {
    const double bad[] = {-1, NAN, INFINITY};
    for (int i = 0; i < RL_COUNT(bad); i++) {
        reel_loader_new(numbers(2), .weights = VECTOR(1, bad[i]));
        assert_error(REEL_ERROR_ARGUMENT, "finite and not negative", "sample 1");
    }
    reel_loader_new(numbers(2), .weights = VECTOR(0, 0));
    assert_error(REEL_ERROR_ARGUMENT, "all 0");
    reel_loader_new(numbers(2), .weights = VECTOR(1, 1, 1));
    assert_error(REEL_ERROR_SHAPE, "must be [2]", "not [3]");
    reel_loader_new(numbers(2), .weights = VECTOR(1, 1), .shuffle = true);
    assert_error(REEL_ERROR_ARGUMENT, "not both");
}

/* Of lengths 2, 0 and 3: x is [T, 2] and all ones, y counts from 0, and id is a single value. */
static void make_sequence(void *context, int64_t index, reel_sample sample) {
    (void)context;
    int64_t length = (int64_t[]){2, 0, 3}[index];
    reel_sample_set(sample, "x", reel_ones(REEL_SHAPE(length, 2), REEL_U8));
    reel_sample_set(sample, "y", reel_arange(length, REEL_I64));
    reel_sample_set(sample, "id", reel_integer(index));
}

#define PADDED(...)   \
    reel_loader_next( \
        reel_loader_new(reel_dataset_from(3, make_sequence, NULL), .batch_size = 3, __VA_ARGS__))

TEST(sequences_are_padded_at_the_end) {
    reel_batch batch =
        PADDED(.pad = {{"x", .lengths = "n", .padding_mask = "hidden"}, {"y", -100}});
    assert_same_bits(batch.x, TENSOR(REEL_U8, REEL_SHAPE(3, 3, 2), 1, 1, 1, 1, 0, 0, 0, 0, 0, 0, 0,
                                     0, 1, 1, 1, 1, 1, 1));
    assert_values(batch.y, 0, 0, 1, -100, -100, -100, -100, 0, 1, 2);
    assert_same_bits(reel_batch_field(batch, "n"), TENSOR(REEL_I64, REEL_SHAPE(3), 2, 0, 3));
    assert_same_bits(reel_batch_field(batch, "hidden"),
                     TENSOR(REEL_BOOL, REEL_SHAPE(3, 3), 0, 0, 1, 1, 1, 1, 0, 0, 0));
    batch = PADDED(.pad = {{"x"}, {"y", 9}}, .pad_multiple = 2);
    assert_values(batch.y, 0, 0, 1, 9, 9, 9, 9, 9, 9, 0, 1, 2, 9);
    assert_values(reel_batch_field(batch, "id"), 0, 0, 1, 2);
}

TEST(samples_of_one_length_are_padded_to_the_multiple) {
    reel_dataset rows = reel_dataset_of(TENSOR(REEL_F16, REEL_SHAPE(2, 2), 1, 2, 3, 4), NULL);
    reel_batch batch = reel_loader_next(
        reel_loader_new(rows, .batch_size = 2, .pad = {{"x", -INFINITY, "n"}}, .pad_multiple = 3));
    assert_same_bits(batch.x, TENSOR(REEL_F16, REEL_SHAPE(2, 3), 1, 2, -INFINITY, 3, 4, -INFINITY));
    assert_null(batch.y);
}

TEST(padding_that_cannot_work_is_refused) {
    PADDED(.pad = {{"x", -100}, {"y"}});
    assert_error(REEL_ERROR_DTYPE, "'x' is u8", "-100");
    PADDED(.pad = {{"x"}, {"y", 0.5}});
    assert_error(REEL_ERROR_DTYPE, "'y' is i64", "0.5");
    PADDED(.pad = {{"x"}, {"y"}, {"id"}});
    assert_error(REEL_ERROR_SHAPE, "'id' is a single value");
    PADDED(.pad = {{"z"}});
    assert_error(REEL_ERROR_ARGUMENT, "no field 'z' to pad");
    PADDED(.pad = {{"x", .lengths = "id"}});
    assert_error(REEL_ERROR_ARGUMENT, "cannot add 'id'");
    PADDED(.pad = {{"x", .lengths = "n"}, {"y", .padding_mask = "n"}});
    assert_error(REEL_ERROR_ARGUMENT, "'n' twice");
    PADDED(.pad = {{.value = 1}});
    assert_error(REEL_ERROR_ARGUMENT, ".pad[0] names no field");
    PADDED(.pad_multiple = 8);
    assert_error(REEL_ERROR_ARGUMENT, "names no field");
    PADDED(.pad = {{"x"}}, .pad_multiple = 0);
    assert_error(REEL_ERROR_ARGUMENT, "pad_multiple", "not 0");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(batches_come_in_order_and_epochs_follow_each_other),
        CASE(drop_last_leaves_out_only_a_short_batch),
        CASE(a_batch_may_be_larger_than_the_dataset),
        CASE(the_order_depends_on_seed_and_epoch_alone),
        CASE(an_epoch_has_each_sample_once),
        CASE(all_orders_are_equally_likely),
        CASE(ten_billion_samples_need_no_table),
        CASE(samples_may_be_strided_and_have_axes),
        CASE(a_batch_is_a_copy),
        CASE(a_restored_place_serves_any_batch_size),
        CASE(a_restored_place_may_leave_drop_last_no_batch),
        CASE(an_impossible_place_is_refused),
        CASE(a_failure_does_not_move_the_position),
        CASE(later_epochs_ask_for_no_tensor_memory),
        CASE(options_that_give_no_batches_are_refused),
        CASE(the_default_is_one_sample_at_a_time_in_order),
        CASE(weighted_draws_follow_the_weights),
        CASE(bad_weights_are_refused),
        CASE(sequences_are_padded_at_the_end),
        CASE(samples_of_one_length_are_padded_to_the_multiple),
        CASE(padding_that_cannot_work_is_refused),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
