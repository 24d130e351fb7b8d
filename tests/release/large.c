/* Tensors of more than 2^31 elements. It needs about 14 GB, so only scripts/test-release runs it.
 */
#include "tests/io/scratch.h"

static const int64_t ROWS = 65536 + 2, COLUMNS = 32768, COUNT = (65536 + 2) * (int64_t)32768;

static double element(reel_tensor x, int64_t index) {
    return reel_item(reel_select(reel_flatten(x, 0), 0, index));
}

/* Ones, but for a 7 in the last place but one. */
static reel_tensor marked(reel_dtype dtype) {
    reel_tensor x = reel_materialize(reel_ones(REEL_SHAPE(COUNT), dtype));
    reel_assign(reel_select(x, 0, COUNT - 2), reel_integer(7));
    return x;
}

TEST(pointwise_ops_and_reductions_reach_the_end) {
    reel_tensor x = marked(REEL_U8), doubled = reel_materialize(reel_add(x, x));
    assert_true(COUNT > INT32_MAX && reel_numel(doubled) == COUNT);
    assert_true(element(doubled, COUNT - 2) == 14 && element(doubled, COUNT - 1) == 2);
    assert_true(reel_item(reel_sum_all(x)) == (double)(COUNT + 6));
    assert_true(reel_item(reel_argmax(x, 0, false)) == (double)(COUNT - 2));
    reel_tensor places = TENSOR(REEL_I64, REEL_SHAPE(2), (double)(COUNT - 2), 0);
    assert_values(reel_index_select(x, 0, places), 0, 7, 1);
    reel_tensor columns = reel_sum(reel_reshape(x, REEL_SHAPE(ROWS, -1)), REEL_AXES(0), false);
    assert_values(reel_slice(columns, 0, -2, COLUMNS, 1), 0, (double)ROWS + 6, (double)ROWS);
}

TEST(a_product_and_its_gradient_read_every_row) {
    reel_tensor x = reel_reshape(marked(REEL_F32), REEL_SHAPE(ROWS, COLUMNS));
    reel_tensor w = reel_set_requires_grad(reel_ones(REEL_SHAPE(16, COLUMNS), REEL_F32), true);
    reel_tensor y = reel_linear(x, w, NULL);
    assert_true(element(y, 0) == (double)COLUMNS && element(y, -1) == (double)COLUMNS + 6);
    reel_tensor gradient = reel_gradient(reel_sum_all(y), w);
    assert_true(element(gradient, -2) == (double)ROWS + 6 && element(gradient, -1) == (double)ROWS);
}

TEST(a_checkpoint_holds_it) {
    reel_tensor x = marked(REEL_U8);
    reel_checkpoint run = reel_checkpoint_new("large.h5", .model = x);
    assert_int_equal(reel_checkpoint_save(run), REEL_OK);
    reel_assign(x, reel_integer(0));
    assert_int_equal(reel_checkpoint_load(run), REEL_OK);
    assert_true(element(x, COUNT - 2) == 7 && reel_item(reel_sum_all(x)) == (double)(COUNT + 6));
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(pointwise_ops_and_reductions_reach_the_end),
        CASE(a_product_and_its_gradient_read_every_row),
        FILE_CASE(a_checkpoint_holds_it),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
