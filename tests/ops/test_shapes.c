/* What recorded values cannot show of joining, cutting and indexing: memory, order and scale. */
#include "tests/support/support.h"

#include <math.h>

static reel_tensor counting(reel_shape shape) {
    int64_t count = 1;
    for (int i = 0; i < shape.rank; i++) count *= shape.dim[i];
    return reel_reshape(reel_arange(count, REEL_F32), shape);
}

static reel_tensor image(int64_t channels) {
    return reel_permute(counting(REEL_SHAPE(2, 3, 4, channels)), REEL_AXES(0, 3, 1, 2));
}

static reel_tensor leaf(reel_tensor x) { return reel_set_requires_grad(reel_clone(x), true); }
static reel_tensor total(reel_tensor x) { return reel_sum(x, REEL_ALL_AXES, false); }

TEST(a_shared_memory_order_is_kept) {
    reel_tensor zeros = reel_zeros(REEL_SHAPE(2, 2, 3, 4), REEL_F32);
    reel_tensor images[] = {counting(REEL_SHAPE(2, 1, 3, 4)), image(3), zeros, image(2)};
    assert_int_equal(reel_stride(reel_cat(images, 4, 1), 1), 1);
    images[2] = counting(REEL_SHAPE(2, 2, 3, 4));
    assert_int_equal(reel_stride(reel_cat(images, 4, 1), 3), 1);

    reel_tensor heads = reel_transpose(counting(REEL_SHAPE(2, 3, 4, 5)), 1, 2);
    assert_int_equal(reel_stride(reel_cat((reel_tensor[]){heads, heads}, 2, 2), 1), 5);
    for (reel_pad_mode mode = 0; mode <= REEL_PAD_CIRCULAR; mode++)
        assert_int_equal(reel_stride(reel_pad(image(3), REEL_AMOUNTS(1, 1, 2, 0), .mode = mode), 1),
                         1);
    assert_int_equal(reel_stride(reel_flip(image(3), REEL_AXES(1, 3)), 1), 1);
    assert_int_equal(reel_stride(reel_roll(image(3), 2, 1), 1), 1);
}

TEST(cuts_and_diagonals_are_views) {
    reel_tensor x = reel_zeros(REEL_SHAPE(2, 3), REEL_F32), parts[3];
    reel_unbind(x, 1, 3, parts);
    reel_assign(parts[2], reel_scalar(1));
    reel_split(x, 0, (int64_t[]){1, 1}, 2, parts);
    reel_assign(parts[1], reel_scalar(2));
    reel_assign(reel_diagonal(x, 0, 1, 0), reel_scalar(3));
    assert_values(x, 0, 3, 0, 1, 2, 3, 2);
}

TEST(the_others_copy_even_when_nothing_moves) {
    reel_tensor x = VECTOR(1, 2);
    reel_tensor copies[] = {reel_cat(&x, 1, 0),
                            reel_stack(&x, 1, 0),
                            reel_pad(x, REEL_AMOUNTS(0, 0)),
                            reel_pad(x, REEL_AMOUNTS(0, 0), .mode = REEL_PAD_REFLECT),
                            reel_flip(reel_unsqueeze(x, 0), REEL_AXES(0)),
                            reel_roll(x, 0, 0),
                            reel_repeat(x, REEL_SHAPE(1, 1)),
                            reel_repeat_interleave(x, 0, 1)};
    reel_assign(x, reel_scalar(0));
    for (size_t i = 0; i < sizeof copies / sizeof(reel_tensor); i++)
        assert_values(copies[i], 0, 1, 2);
}

TEST(chunks_that_nothing_is_left_for_are_empty) {
    reel_tensor parts[4];
    reel_chunk(VECTOR(1, 2, 3, 4, 5), 0, 4, parts);
    assert_values(parts[1], 0, 3, 4);
    assert_values(parts[2], 0, 5);
    assert_int_equal(reel_size(parts[3], 0), 0);
    assert_int_equal(reel_unbind(reel_zeros(REEL_SHAPE(0, 2), REEL_F32), 0, 0, NULL), REEL_OK);
}

TEST(a_part_that_is_not_used_has_no_gradient) {
    reel_tensor x = leaf(VECTOR(1, 2, 3)), parts[3];
    reel_unbind(x, 0, 3, parts);
    reel_backward(reel_mul(parts[0], parts[2]));
    assert_values(reel_grad(x), 0, 3, 0, 1);
}

/* Slices would each make a gradient of the whole's size. */
TEST(many_parts_go_there_and_back_in_little_memory) {
    enum { STEPS = 600, WIDTH = 256 };
    static reel_tensor steps[STEPS];
    reel_tensor x = reel_materialize(leaf(counting(REEL_SHAPE(STEPS, WIDTH))));
    reel_tensor weights = reel_materialize(counting(REEL_SHAPE(WIDTH, STEPS)));
    size_t before = reel_memory(test_device(), REEL_MEMORY_LIVE),
           whole = sizeof(float) * STEPS * WIDTH;
    reel_reset_peak_memory(test_device());
    reel_unbind(x, 0, STEPS, steps);
    reel_tensor y = reel_stack(steps, STEPS, 1);
    assert_in_range(reel_memory(test_device(), REEL_MEMORY_PEAK) - before, 1, whole * 3 / 2);
    reel_backward(y, .gradient = weights);
    assert_in_range(reel_memory(test_device(), REEL_MEMORY_PEAK) - before, 1, whole * 5);
    assert_same_bits(y, reel_transpose(x, 0, 1));
    assert_same_bits(reel_grad(x), reel_transpose(weights, 0, 1));
}

TEST(joined_dtypes_are_promoted_and_gradients_keep_theirs) {
    reel_tensor parts[] = {leaf(reel_cast(VECTOR(1), REEL_F16)), reel_cast(VECTOR(2), REEL_BF16),
                           reel_cast(VECTOR(3), REEL_I64)};
    reel_tensor y = reel_cat(parts, 3, 0);
    assert_same_bits(y, VECTOR(1, 2, 3));
    reel_backward(total(y));
    assert_same_bits(reel_grad(parts[0]), reel_cast(VECTOR(1), REEL_F16));
}

TEST(scatter_writes_bits_and_the_last_write_stays) {
    reel_tensor index = TENSOR(REEL_I64, REEL_SHAPE(5), 2, 0, 2, 1, 0);
    reel_tensor source = leaf(VECTOR(NAN, INFINITY, -0.0, 0, 5));
    reel_tensor y = reel_scatter(VECTOR(NAN, 1, INFINITY, -0.0), 0, index, source);
    assert_same_bits(y, VECTOR(5, 0, -0.0, -0.0));
    reel_backward(y, .gradient = VECTOR(1, 2, 3, 4));
    assert_values(reel_grad(source), 0, 0, 0, 3, 2, 1);

    reel_tensor rows = reel_expand(TENSOR(REEL_I64, REEL_SHAPE(3, 1), 1, 0, 1), REEL_SHAPE(3, 2));
    reel_tensor ones = reel_ones(REEL_SHAPE(3, 2), REEL_F32);
    assert_values(reel_scatter(ones, 0, rows, counting(REEL_SHAPE(3, 2))), 0, 2, 3, 4, 5, 1, 1);
}

TEST(gradients_at_ties_and_zeros) {
    reel_tensor x = leaf(VECTOR(2, 2, 1));
    assert_values(reel_gradient(reel_max_along(x, 0, false, NULL), x), 0, 1, 0, 0);
    x = leaf(VECTOR(0, 0));
    const double powers[] = {0.5, 1, 2, 3, INFINITY};
    for (size_t i = 0; i < sizeof powers / sizeof *powers; i++) {
        reel_tensor norm = reel_norm(x, REEL_ALL_AXES, powers[i], false);
        reel_tensor first = reel_gradient(norm, x, .create_graph = true);
        assert_values(first, 0, 0, 0);
        assert_values(reel_gradient(total(first), x), 0, 0, 0);
    }
}

TEST(a_product_of_three_zeros_has_a_third_derivative) {
    reel_tensor x = leaf(VECTOR(0, 0, 0)), y = reel_prod(x, REEL_ALL_AXES, false);
    for (int i = 0; i < 3; i++) y = reel_select(reel_gradient(y, x, .create_graph = true), 0, i);
    assert_values(y, 0, 1);
}

TEST(statistics_keep_their_precision) {
    assert_values(reel_var(VECTOR(40000, 40001, 40002, 40003), REEL_ALL_AXES, 0, false), 0, 1.25);
    reel_tensor halves = reel_cast(VECTOR(3000, -4000), REEL_F16);
    assert_values(reel_norm(halves, REEL_ALL_AXES, 2, false), 0, 5000);
    assert_values(reel_std(halves, REEL_ALL_AXES, 0, false), 0, 3500);
    assert_values(reel_normalize(reel_zeros(REEL_SHAPE(1, 2), REEL_F16), 1), 0, 0, 0);
    assert_values(reel_var(VECTOR(1), REEL_ALL_AXES, 1, false), 0, NAN);
    assert_values(reel_var(VECTOR(1, 2), REEL_ALL_AXES, 3, false), 0, INFINITY);
}

TEST(autocast_classes) {
    reel_tensor wide = counting(REEL_SHAPE(2, 2)), low = reel_cast(wide, REEL_BF16);
    reel_autocast(reel_amp_new(.dtype = REEL_BF16));
    reel_tensor widened[] = {
        reel_cumsum(low, 0),
        reel_cumprod(low, 0),
        reel_logsumexp(low, REEL_ALL_AXES, false),
        reel_norm(low, REEL_ALL_AXES, 2, false),
        reel_normalize(low, 1),
        reel_scatter_add(wide, 0, reel_zeros(REEL_SHAPE(1, 2), REEL_I64), low)};
    reel_tensor narrow[] = {reel_einsum("ij,jk", wide, low), reel_einsum("ij->i", wide),
                            reel_var(low, REEL_ALL_AXES, 1, false), reel_sort(low, 0, false, NULL)};
    for (size_t i = 0; i < sizeof widened / sizeof(reel_tensor); i++)
        assert_int_equal(reel_dtype_of(widened[i]), REEL_F32);
    for (size_t i = 0; i < sizeof narrow / sizeof(reel_tensor); i++)
        assert_int_equal(reel_dtype_of(narrow[i]), REEL_BF16);
}

TEST(einsum_takes_spaces_and_any_number_of_operands) {
    reel_tensor x = VECTOR(1, 2);
    assert_values(reel_einsum(" i , j -> j i ", x, VECTOR(3, 4)), 0, 3, 6, 4, 8);
    assert_values(reel_einsum("i,i,i,i,i,i,i,i,i,i", x, x, x, x, x, x, x, x, x, x), 0, 1025);
}

TEST(linspace_ends_exactly) {
    reel_tensor x = reel_linspace(0.1, 0.7, 50, REEL_F64);
    assert_values(reel_slice(x, 0, 0, 50, 49), 0, 0.1, 0.7);
    assert_values(reel_linspace(0, 10, 4, REEL_I64), 0, 0, 3, 6, 10);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(a_shared_memory_order_is_kept),
        CASE(cuts_and_diagonals_are_views),
        CASE(the_others_copy_even_when_nothing_moves),
        CASE(chunks_that_nothing_is_left_for_are_empty),
        CASE(a_part_that_is_not_used_has_no_gradient),
        CASE(many_parts_go_there_and_back_in_little_memory),
        CASE(joined_dtypes_are_promoted_and_gradients_keep_theirs),
        CASE(scatter_writes_bits_and_the_last_write_stays),
        CASE(gradients_at_ties_and_zeros),
        CASE(a_product_of_three_zeros_has_a_third_derivative),
        CASE(statistics_keep_their_precision),
        CASE(autocast_classes),
        CASE(einsum_takes_spaces_and_any_number_of_operands),
        CASE(linspace_ends_exactly),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
