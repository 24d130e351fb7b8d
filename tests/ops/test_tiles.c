/* Products that are padded to a tile. Small integers keep every sum exact, in any order. */
#include "tests/support/support.h"

static reel_tensor integers(reel_shape shape) {
    return reel_set_requires_grad(reel_cast(reel_randint(shape, -2, 3), REEL_F32), true);
}

typedef reel_tensor (*product)(const reel_tensor *in);

static reel_tensor linear(const reel_tensor *in) { return reel_linear(in[0], in[1], in[2]); }
static reel_tensor unbiased(const reel_tensor *in) { return reel_linear(in[0], in[1], NULL); }
static reel_tensor rectified(const reel_tensor *in) {
    return reel_linear_relu(in[0], in[1], in[2]);
}
static reel_tensor matmul(const reel_tensor *in) { return reel_matmul(in[0], in[1]); }

static reel_tensor with_tile(product f, const reel_tensor *in, reel_dtype dtype,
                             reel_amp_tile tile) {
    reel_autocast(reel_amp_new(.dtype = dtype, .tile = tile));
    reel_tensor y = f(in);
    reel_autocast(NULL);
    return y;
}

static void check(product f, const reel_tensor *in, int count) {
    const reel_amp_tile tiles[] = {{4, 8, 16}, {1, 8, 1}, {8, 1, 1}, {1, 1, 8}};
    reel_tensor plain = f(in), incoming = integers(reel_shape_of(plain)), expected[3], actual[3];
    reel_gradients(plain, in, count, expected, .gradient = incoming);
    for (int i = 0; i < 8; i++) {
        reel_tensor y = with_tile(f, in, i % 2 ? REEL_BF16 : REEL_F32, tiles[i / 2]);
        reel_gradients(y, in, count, actual, .gradient = incoming);
        /* Adding 0 makes -0 and 0 alike. */
        assert_same_bits(reel_add(reel_cast(y, REEL_F32), reel_scalar(0)),
                         reel_add(plain, reel_scalar(0)));
        for (int j = 0; j < count; j++)
            assert_same_bits(reel_add(actual[j], reel_scalar(0)),
                             reel_add(expected[j], reel_scalar(0)));
    }
}

TEST(padding_changes_no_value_or_gradient_of_a_linear) {
    const reel_shape shapes[] = {REEL_SHAPE(7), REEL_SHAPE(5, 7), REEL_SHAPE(2, 3, 7),
                                 REEL_SHAPE(0, 7)};
    for (int i = 0; i < 4; i++) {
        reel_tensor in[] = {integers(shapes[i]), integers(REEL_SHAPE(11, 7)),
                            integers(REEL_SHAPE(11))};
        check(linear, in, 3);
        check(rectified, in, 3);
        check(unbiased, in, 2);
    }
}

TEST(nor_of_a_matmul_with_vectors_and_batches) {
    const reel_shape shapes[][2] = {{REEL_SHAPE(7), REEL_SHAPE(7)},
                                    {REEL_SHAPE(5, 7), REEL_SHAPE(7)},
                                    {REEL_SHAPE(7), REEL_SHAPE(2, 7, 3)},
                                    {REEL_SHAPE(2, 5, 7), REEL_SHAPE(7, 3)},
                                    {REEL_SHAPE(2, 1, 5, 7), REEL_SHAPE(3, 7, 9)}};
    for (int i = 0; i < 5; i++)
        check(matmul, (reel_tensor[]){integers(shapes[i][0]), integers(shapes[i][1])}, 2);
}

TEST(a_vocabulary_is_padded_and_its_loss_sees_no_padding) {
    reel_tensor in[] = {integers(REEL_SHAPE(6, 4)), integers(REEL_SHAPE(50257, 4))};
    reel_tensor target = reel_randint(REEL_SHAPE(6), 0, 50257), losses[2];
    for (int padded = 0; padded < 2; padded++) {
        reel_tensor logits =
            with_tile(unbiased, in, REEL_BF16, (reel_amp_tile){1, padded ? 64 : 1, 1});
        assert_int_equal(reel_size(logits, 1), 50257);
        assert_int_equal(reel_stride(logits, 0), padded ? 50304 : 50257);
        losses[padded] = reel_cross_entropy(logits, target);
    }
    assert_values(losses[1], 1e-5, reel_item(losses[0]));
}

TEST(an_infinity_does_not_spread_through_the_zeros) {
    reel_tensor in[] = {TENSOR(REEL_F32, REEL_SHAPE(2, 1), INFINITY, 2),
                        reel_set_requires_grad(TENSOR(REEL_F32, REEL_SHAPE(2, 1), 3, 4), true)};
    reel_tensor y = with_tile(unbiased, in, REEL_F32, (reel_amp_tile){4, 4, 4});
    assert_values(y, 0, INFINITY, INFINITY, 6, 8);
    assert_values(reel_gradient(y, in[1], .gradient = reel_full_like(y, 1)), 0, INFINITY, INFINITY);
}

TEST(a_weights_gradient_is_not_rounded_to_half_precision) {
    const product products[] = {matmul, unbiased};
    for (int i = 0; i < 2; i++) {
        reel_tensor in[] = {reel_full(REEL_SHAPE(9, 3), 10000, REEL_F32),
                            reel_set_requires_grad(reel_zeros(REEL_SHAPE(3, 3), REEL_F32), true)};
        reel_tensor y = with_tile(products[i], in, REEL_F16, (reel_amp_tile){8, 8, 8});
        reel_tensor gradient = reel_gradient(y, in[1], .gradient = reel_full_like(y, 1));
        assert_same_bits(gradient, reel_full(REEL_SHAPE(3, 3), 90000, REEL_F32));
    }
}

TEST(left_to_itself_reel_pads_only_a_gpus_large_odd_products) {
    bool on_gpu = test_device().kind == REEL_DEVICE_CUDA;
    for (int64_t rows = 2; rows <= 512; rows *= 256) {
        reel_tensor in[] = {reel_ones(REEL_SHAPE(rows, 512), REEL_F32),
                            reel_ones(REEL_SHAPE(1025, 512), REEL_F32)};
        reel_tensor y = with_tile(unbiased, in, REEL_BF16, (reel_amp_tile){0});
        assert_int_equal(reel_stride(y, 0), on_gpu && rows > 2 ? 1088 : 1025);
        assert_values(reel_min(y, REEL_ALL_AXES, false), 0, 512);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(padding_changes_no_value_or_gradient_of_a_linear),
        CASE(nor_of_a_matmul_with_vectors_and_batches),
        CASE(a_vocabulary_is_padded_and_its_loss_sees_no_padding),
        CASE(an_infinity_does_not_spread_through_the_zeros),
        CASE(a_weights_gradient_is_not_rounded_to_half_precision),
        CASE(left_to_itself_reel_pads_only_a_gpus_large_odd_products),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
