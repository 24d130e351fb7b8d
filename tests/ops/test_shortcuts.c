/* Passes over memory that a transformer's step leaves out. None of them may change a bit. */
#include "tests/support/support.h"

enum { ROWS = 37 };

static reel_tensor drawn(reel_shape shape) {
    return reel_set_requires_grad(reel_randn(shape, REEL_F32), true);
}

static reel_tensor norm(bool rms, const reel_tensor *in) {
    reel_shape row = reel_shape_of(in[1]);
    return rms ? reel_rms_norm(in[0], row, .weight = in[1])
               : reel_layer_norm(in[0], row, .weight = in[1], .bias = in[2]);
}

static reel_tensor autocast_norm(reel_dtype low, bool rms, const reel_tensor *in) {
    reel_autocast(reel_amp_new(.dtype = low));
    reel_tensor y = norm(rms, in);
    reel_autocast(NULL);
    return y;
}

static void check_norm(reel_dtype low, bool rms, int64_t width) {
    reel_shape shape = REEL_SHAPE(ROWS, width);
    reel_tensor in[] = {drawn(shape), drawn(REEL_SHAPE(width)), drawn(REEL_SHAPE(width))};
    reel_tensor plain = norm(rms, in), y = autocast_norm(low, rms, in), rounded = reel_cast(y, low);
    assert_same_bits(rounded, reel_cast(plain, low));
    assert_same_bits(y, plain);

    reel_tensor dy = reel_randn(shape, low), residual = reel_randn(shape, REEL_F32);
    reel_tensor expected[3], actual[3];
    reel_gradients(plain, in, 3 - rms, expected,
                   .gradient = reel_materialize(reel_cast(dy, REEL_F32)));
    expected[0] = reel_add(expected[0], residual);
    reel_tensor from_norm = reel_sum(reel_mul(rounded, dy), REEL_ALL_AXES, false);
    reel_tensor from_residual = reel_sum(reel_mul(in[0], residual), REEL_ALL_AXES, false);
    reel_gradients(reel_add(from_norm, from_residual), in, 3 - rms, actual);
    assert_same_bits(reel_cast(actual[0], low), reel_cast(expected[0], low));
    for (int i = 0; i < 3 - rms; i++) assert_same_bits(actual[i], expected[i]);
}

TEST(a_norm_that_casts_and_adds_its_residual_gives_the_bits_of_separate_ops) {
    const int64_t widths[] = {5, 96, 1100};
    for (int i = 0; i < 12; i++) check_norm(i % 2 ? REEL_F16 : REEL_BF16, i / 2 % 2, widths[i / 4]);
}

TEST(a_norms_rounded_copy_is_never_stale_or_shared) {
    reel_no_grad();
    reel_tensor in[] = {VECTOR(-1, 1), VECTOR(2, 2), VECTOR(1, 1)};
    reel_tensor y = autocast_norm(REEL_BF16, false, in);
    reel_tensor first = reel_cast(y, REEL_BF16), second = reel_cast(y, REEL_BF16);
    reel_assign(first, reel_scalar(7));
    assert_values(second, 0, -1, 3);

    y = autocast_norm(REEL_BF16, false, in);
    assert_values(reel_cast(reel_select(y, 0, 1), REEL_BF16), 0, 3);
    reel_assign(reel_select(y, 0, 0), reel_scalar(5));
    assert_values(reel_cast(y, REEL_BF16), 0, 5, 3);

    y = autocast_norm(REEL_BF16, false, in);
    reel_assign(in[1], reel_scalar(100));
    assert_values(y, 1e-4, -1, 3);
}

TEST(a_norms_gradient_has_the_same_bits_wherever_its_input_lies) {
    reel_tensor in[] = {drawn(REEL_SHAPE(7, 100)), drawn(REEL_SHAPE(100)), NULL}, results[2];
    reel_tensor dy = reel_randn(REEL_SHAPE(8, 100), REEL_BF16);
    for (int fused = 0; fused < 2; fused++) {
        reel_set_fusion(fused);
        reel_tensor rows[] = {reel_zeros(REEL_SHAPE(1, 100), REEL_F32), norm(false, in)};
        reel_tensor y = reel_cast(reel_cat(rows, 2, 0), REEL_BF16);
        results[fused] = reel_gradient(y, in[0], .gradient = dy);
    }
    assert_same_bits(results[0], results[1]);
}

TEST(an_empty_row_can_be_normalised_under_autocast) {
    reel_tensor in[] = {drawn(REEL_SHAPE(3, 0)), drawn(REEL_SHAPE(0)), NULL};
    assert_int_equal(reel_size(autocast_norm(REEL_BF16, false, in), 0), 3);
}

static reel_tensor attend(reel_tensor rows, bool copies) {
    reel_tensor parts[3];
    reel_split(rows, -1, (int64_t[]){32, 16, 16}, 3, parts);
    for (int i = 0; i < 3; i++) {
        reel_tensor part = copies ? reel_contiguous(parts[i]) : parts[i];
        parts[i] = reel_transpose(reel_reshape(part, REEL_SHAPE(2, 9, -1, 8)), 1, 2);
    }
    return reel_attention(parts[0], parts[1], parts[2], .causal = true);
}

TEST(gradients_of_one_projections_heads_are_joined_where_they_lie) {
    reel_tensor rows = drawn(REEL_SHAPE(2, 9, 64));
    reel_tensor incoming = reel_randn(REEL_SHAPE(2, 4, 9, 8), REEL_F32);
    assert_same_bits(reel_gradient(attend(rows, false), rows, .gradient = incoming),
                     reel_gradient(attend(rows, true), rows, .gradient = incoming));
}

TEST(parts_that_lie_together_in_another_order_are_still_copied) {
    reel_tensor x = drawn(REEL_SHAPE(4)), parts[2];
    reel_chunk(x, 0, 2, parts);
    reel_tensor incoming = VECTOR(1, 2, 3, 4), swapped[] = {parts[1], parts[0]};
    assert_values(
        reel_gradient(reel_cat(swapped, 2, 0), x, .gradient = incoming, .retain_graph = true), 0, 3,
        4, 1, 2);
    assert_values(reel_gradient(reel_cat(parts, 2, 0), x, .gradient = incoming), 0, 1, 2, 3, 4);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(a_norm_that_casts_and_adds_its_residual_gives_the_bits_of_separate_ops),
        CASE(a_norms_rounded_copy_is_never_stale_or_shared),
        CASE(a_norms_gradient_has_the_same_bits_wherever_its_input_lies),
        CASE(an_empty_row_can_be_normalised_under_autocast),
        CASE(gradients_of_one_projections_heads_are_joined_where_they_lie),
        CASE(parts_that_lie_together_in_another_order_are_still_copied),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
