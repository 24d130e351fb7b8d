#include "tests/io/scratch.h"

static reel_batch first_batch(reel_dataset dataset, int64_t size) {
    return reel_loader_next(reel_loader_new(dataset, .batch = size));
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

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(a_dataset_holds_and_shares_its_tensors),
        CASE(labels_are_optional),
        CASE(no_gradient_flows_back),
        CASE(tensors_that_do_not_pair_up_are_refused),
        FILE_CASE(idx_files_give_their_stored_values),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
