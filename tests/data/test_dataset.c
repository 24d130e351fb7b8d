#include "data/dataset.h"
#include "tests/io/scratch.h"

static reel_batch first_batch(reel_dataset dataset, int64_t size) {
    return reel_loader_next(reel_loader_new(dataset, .batch_size = size));
}

TEST(a_dataset_holds_and_shares_its_tensors) {
    reel_tensor x = VECTOR(1, 2, 3);
    reel_scope scope = reel_scope_open();
    reel_dataset dataset = reel_dataset_of(x, VECTOR(4, 5, 6));
    reel_scope_return_object(scope, dataset);
    reel_assign(x, VECTOR(7, 8, 9));
    assert_int_equal(reel_dataset_size(dataset), 3);
    reel_batch batch = first_batch(dataset, 3);
    assert_values(batch.x, 0, 7, 8, 9);
    assert_values(batch.y, 0, 4, 5, 6);
}

TEST(labels_are_optional) {
    reel_batch batch = first_batch(reel_dataset_of(VECTOR(1, 2), NULL), 2);
    assert_values(batch.x, 0, 1, 2);
    assert_null(batch.y);
}

TEST(no_gradient_flows_back) {
    reel_tensor x = reel_set_requires_grad(VECTOR(1, 2), true);
    reel_batch batch = first_batch(reel_dataset_of(x, reel_neg(x)), 2);
    assert_false(reel_requires_grad(batch.x));
    assert_false(reel_requires_grad(batch.y));
}

TEST(tensors_that_do_not_pair_up_are_refused) {
    reel_dataset_of(VECTOR(1, 2, 3), VECTOR(1, 2));
    assert_error(REEL_ERROR_SHAPE, "x is [3]", "y is [2]");
    reel_dataset_of(reel_zeros(REEL_NO_DIMS, REEL_F32), NULL);
    assert_error(REEL_ERROR_SHAPE, "x is a single value");
    reel_dataset_of(VECTOR(1), reel_zeros(REEL_NO_DIMS, REEL_F32));
    assert_error(REEL_ERROR_SHAPE, "y is a single value");
    assert_false(reel_is_live(reel_dataset_of(NULL, NULL)));
    assert_error(REEL_ERROR_HANDLE, "NULL");
}

TEST(idx_files_give_their_stored_values) {
    write_file("images", BYTES(0, 0, 0x08, 2, 0, 0, 0, 2, 0, 0, 0, 2, 10, 20, 30, 255));
    write_file("labels", BYTES(0, 0, 0x08, 1, 0, 0, 0, 2, 9, 4));
    reel_batch batch = first_batch(reel_dataset_idx("images", "labels"), 2);
    assert_same_bits(batch.x, TENSOR(REEL_U8, REEL_SHAPE(2, 2), 10, 20, 30, 255));
    assert_same_bits(batch.y, TENSOR(REEL_U8, REEL_SHAPE(2), 9, 4));

    write_file("labels", BYTES(0, 0, 0x08, 1, 0, 0, 0, 1, 9));
    reel_dataset_idx("images", "labels");
    assert_error(REEL_ERROR_SHAPE, "images is [2, 2]", "labels is [1]");
    reel_dataset_idx("images", "absent");
    assert_error(REEL_ERROR_IO, "absent");
}

static reel_dataset numbers(int64_t count) {
    return reel_dataset_of(reel_arange(count, REEL_I64), NULL);
}

static reel_tensor all_of(reel_dataset dataset) { return first_batch(dataset, INT64_MAX).x; }

TEST(fields_keep_their_names) {
    reel_params fields = reel_params_new();
    reel_params_add(fields, "age", VECTOR(1, 2));
    reel_params_add(fields, "weight", VECTOR(3, 4));
    reel_params_add(fields, "x", VECTOR(5, 6));
    reel_batch batch = first_batch(reel_dataset_of_fields(fields), 2);
    assert_values(batch.x, 0, 5, 6);
    assert_values(batch.y, 0, 1, 2);
    assert_values(reel_batch_field(batch, "weight"), 0, 3, 4);
    reel_batch_field(batch, "height");
    assert_error(REEL_ERROR_ARGUMENT, "no field 'height'", "age, weight, x");
    reel_dataset_of_fields(reel_params_new());
    assert_error(REEL_ERROR_ARGUMENT, "at least one field");
}

TEST(one_tensor_may_be_both_samples_and_labels) {
    reel_tensor x = VECTOR(1, 2);
    assert_values(first_batch(reel_dataset_of(x, x), 2).y, 0, 1, 2);
}

/* From one buffer and one tensor, which each sample overwrites. */
static void make_square(void *reused, int64_t index, reel_sample sample) {
    static float buffer[2];
    buffer[0] = (float)index;
    buffer[1] = (float)-index;
    reel_sample_set(sample, "x", reel_wrap(buffer, REEL_SHAPE(2), REEL_F32));
    reel_assign(reused, reel_integer(index * index));
    reel_sample_set(sample, "y", reused);
}

TEST(a_function_makes_samples_and_may_reuse_its_memory) {
    reel_dataset squares = reel_dataset_from(3, make_square, reel_zeros(REEL_NO_DIMS, REEL_I32));
    reel_batch batch = first_batch(squares, 3);
    assert_same_bits(batch.x, TENSOR(REEL_F32, REEL_SHAPE(3, 2), 0, 0, 1, -1, 2, -2));
    assert_same_bits(batch.y, TENSOR(REEL_I32, REEL_SHAPE(3), 0, 1, 4));
    reel_dataset_from(-1, make_square, NULL);
    assert_error(REEL_ERROR_ARGUMENT, "not -1");
    reel_dataset_map(squares, NULL, NULL);
    assert_error(REEL_ERROR_ARGUMENT, "NULL");
}

static void add_index_and_rename(void *context, int64_t index, reel_sample sample) {
    (void)context;
    reel_tensor x = reel_sample_get(sample, "x");
    reel_assign(x, reel_add(x, reel_integer(100 * index)));
    reel_sample_set(sample, "label", reel_sample_get(sample, "y"));
    reel_sample_set(sample, "y", NULL);
}

TEST(a_map_changes_samples_and_not_its_source) {
    reel_dataset source = reel_dataset_of(VECTOR(1, 2, 3), VECTOR(4, 5, 6));
    reel_batch batch = first_batch(reel_dataset_map(source, add_index_and_rename, NULL), 3);
    assert_values(batch.x, 0, 1, 102, 203);
    assert_values(reel_batch_field(batch, "label"), 0, 4, 5, 6);
    assert_int_equal(reel_params_count(batch.fields), 2);
    assert_values(all_of(source), 0, 1, 2, 3);
    all_of(reel_dataset_map(numbers(3), add_index_and_rename, NULL));
    assert_error(REEL_ERROR_ARGUMENT, "sample 0: there is no field 'y'");
}

static void put_channels_first(void *context, int64_t index, reel_sample sample) {
    (void)context, (void)index;
    reel_sample_set(sample, "x", reel_permute(reel_sample_get(sample, "x"), REEL_SHAPE(2, 0, 1)));
}

TEST(a_batch_keeps_the_memory_order_of_its_samples) {
    reel_tensor pixels = reel_randn(REEL_SHAPE(2, 4, 5, 3), REEL_F32);
    reel_tensor x =
        all_of(reel_dataset_map(reel_dataset_of(pixels, NULL), put_channels_first, NULL));
    assert_same_bits(x, reel_permute(pixels, REEL_SHAPE(0, 3, 1, 2)));
    assert_int_equal(reel_stride(x, 1), 1);
}

/* Sample 7's "y" is the context. */
static void make_odd_one(void *odd, int64_t index, reel_sample sample) {
    reel_sample_set(sample, "x", reel_integer(index));
    reel_sample_set(sample, "y", index == 7 ? odd : reel_zeros(REEL_SHAPE(2), REEL_F32));
}

static void take_odd_one(reel_tensor odd, int64_t begin) {
    all_of(reel_dataset_range(reel_dataset_from(9, make_odd_one, odd), begin, 9));
}

TEST(samples_that_disagree_are_named) {
    take_odd_one(NULL, 5);
    assert_error(REEL_ERROR_SHAPE, "sample 7 has no field 'y', but sample 5 has");
    take_odd_one(NULL, 7);
    assert_error(REEL_ERROR_SHAPE, "sample 7 has no field 'y', but sample 8 has");
    take_odd_one(reel_zeros(REEL_SHAPE(2), REEL_I32), 5);
    assert_error(REEL_ERROR_DTYPE, "'y' is i32 [2]", "in sample 7, but f32 [2]", "in sample 5");
    take_odd_one(VECTOR(1, 2, 3), 5);
    assert_error(REEL_ERROR_SHAPE, "'y' is f32 [3]", "sample 7", ".pad");
}

static void add_draw(void *name, int64_t index, reel_sample sample) {
    (void)index;
    reel_sample_set(sample, name, reel_rand(REEL_NO_DIMS, REEL_F64));
}

/* The streams' seeds were worked out by a separate program, from the definition of Philox. */
TEST(each_sample_has_one_stream_that_its_place_fixes) {
    const uint64_t seeds[] = {UINT64_C(16892637356477330879), UINT64_C(12304919954773775314),
                              UINT64_C(14224854334757158581)};
    reel_dataset draws = reel_dataset_map(reel_dataset_from(2, add_draw, "x"), add_draw, "y");
    reel_loader loader = reel_loader_new(draws, .seed = 7);
    for (int i = 0; i < 3; i++) {
        reel_seed(seeds[i]);
        reel_batch batch = reel_loader_next(loader);
        assert_same_bits(batch.x, reel_rand(REEL_SHAPE(1), REEL_F64));
        assert_same_bits(batch.y, reel_rand(REEL_SHAPE(1), REEL_F64));
    }
}

TEST(an_endless_dataset_stays_in_epoch_0) {
    reel_dataset endless = reel_dataset_from(REEL_ENDLESS, make_odd_one, VECTOR(0, 0));
    reel_loader loader =
        reel_loader_new(reel_dataset_range(endless, 5, REEL_ENDLESS), .batch_size = 2);
    assert_values(reel_loader_next(loader).x, 0, 5, 6);
    assert_values(reel_loader_next(loader).x, 0, 7, 8);
    assert_int_equal(reel_loader_epoch(loader), 0);
    assert_int_equal(reel_loader_batches(loader), REEL_ENDLESS);
    reel_loader_new(endless, .shuffle = true);
    assert_error(REEL_ERROR_ARGUMENT, "endless", "shuffled");
    reel_dataset_split(endless, 0.5, 0);
    assert_error(REEL_ERROR_ARGUMENT, "endless", "split");
    reel_dataset_concat((reel_dataset[]){numbers(1), endless}, 2);
    assert_error(REEL_ERROR_ARGUMENT, "dataset 1 is endless");
}

/* The deal was worked out by a separate program. */
TEST(a_split_deals_each_sample_out_once) {
    reel_partition parts = reel_dataset_split(numbers(10), 0.29, 7);
    assert_values(all_of(parts.train), 0, 8, 3, 0, 4, 7, 2, 9);
    assert_values(all_of(parts.test), 0, 5, 1, 6);
    for (int quarters = 0; quarters <= 4; quarters++) {
        parts = reel_dataset_split(numbers(100), quarters / 4.0, (uint64_t)quarters);
        assert_int_equal(reel_dataset_size(parts.test), 25 * quarters);
        reel_dataset both = reel_dataset_concat((reel_dataset[]){parts.train, parts.test}, 2);
        assert_same_bits(reel_sort(all_of(both), 0, false, NULL), reel_arange(100, REEL_I64));
    }
    reel_dataset_split(numbers(10), 20, 0);
    assert_error(REEL_ERROR_ARGUMENT, "from 0 to 1, not 20");
}

TEST(ranges_and_concatenations_keep_the_order) {
    reel_dataset sets[] = {reel_dataset_range(numbers(9), 6, 9), numbers(0), numbers(2)};
    assert_values(all_of(reel_dataset_concat(sets, 3)), 0, 6, 7, 8, 0, 1);
    const int64_t bad[][2] = {{-1, 2}, {2, 1}, {0, 4}, {0, REEL_ENDLESS}};
    for (int i = 0; i < RL_COUNT(bad); i++) {
        reel_dataset_range(sets[0], bad[i][0], bad[i][1]);
        assert_error(REEL_ERROR_ARGUMENT, "not a range within 0 to 3");
    }
}

static reel_dataset with_classes(const char *first, const char *second) {
    reel_dataset dataset = numbers(4);
    rl_dataset_add_class(rl_use(dataset, &rl_dataset_class), first);
    rl_dataset_add_class(rl_use(dataset, &rl_dataset_class), second);
    return dataset;
}

TEST(class_names_pass_through_and_must_agree) {
    reel_dataset pets = reel_dataset_map(with_classes("cat", "dog"), add_draw, "y");
    reel_dataset sets[] = {reel_dataset_split(pets, 0.5, 0).test, with_classes("cat", "dog")};
    reel_dataset both = reel_dataset_concat(sets, 2);
    assert_int_equal(reel_dataset_class_count(both), 2);
    assert_string_equal(reel_dataset_class_name(both, 1), "dog");
    assert_string_equal(reel_dataset_class_name(both, 2), "");
    assert_error(REEL_ERROR_ARGUMENT, "no class 2");
    sets[1] = with_classes("cat", "eel");
    reel_dataset_concat(sets, 2);
    assert_error(REEL_ERROR_ARGUMENT, "class 1 is 'dog'", "'eel'");
    sets[1] = numbers(1);
    reel_dataset_concat(sets, 2);
    assert_error(REEL_ERROR_ARGUMENT, "names 2 classes", "names 0");
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(a_dataset_holds_and_shares_its_tensors),
        CASE(labels_are_optional),
        CASE(no_gradient_flows_back),
        CASE(tensors_that_do_not_pair_up_are_refused),
        FILE_CASE(idx_files_give_their_stored_values),
        CASE(fields_keep_their_names),
        CASE(one_tensor_may_be_both_samples_and_labels),
        CASE(a_function_makes_samples_and_may_reuse_its_memory),
        CASE(a_map_changes_samples_and_not_its_source),
        CASE(a_batch_keeps_the_memory_order_of_its_samples),
        CASE(samples_that_disagree_are_named),
        CASE(each_sample_has_one_stream_that_its_place_fixes),
        CASE(an_endless_dataset_stays_in_epoch_0),
        CASE(a_split_deals_each_sample_out_once),
        CASE(ranges_and_concatenations_keep_the_order),
        CASE(class_names_pass_through_and_must_agree),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
