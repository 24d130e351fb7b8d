/* A GPU's transfers, memory, random numbers and options. */
#include "tests/cuda/small_run.h"

static reel_tensor drawn_on(reel_device device, reel_tensor (*draw)(reel_shape, reel_dtype),
                            reel_dtype dtype) {
    reel_use_device(device);
    reel_seed(11);
    draw(REEL_SHAPE(3), dtype);
    return draw(REEL_SHAPE(10007), dtype);
}

TEST(random_numbers_are_the_cpus) {
    for (reel_dtype dtype = REEL_F64; dtype <= REEL_BF16; dtype++)
        assert_same_bits(drawn_on(test_device(), reel_rand, dtype),
                         drawn_on(REEL_CPU, reel_rand, dtype));
    assert_same_bits(drawn_on(test_device(), reel_randn, REEL_F32),
                     drawn_on(REEL_CPU, reel_randn, REEL_F32));
    /* The two math libraries may differ in the last bits of an f64. */
    assert_true(largest_difference(drawn_on(test_device(), reel_randn, REEL_F64),
                                   drawn_on(REEL_CPU, reel_randn, REEL_F64)) < 1e-14);
}

TEST(an_upload_larger_than_the_staging_ring_arrives_whole) {
    reel_use_device(REEL_CPU);
    reel_tensor x = reel_arange(5 * 1024 * 1024 + 3, REEL_I64);
    assert_same_bits(reel_to_device(x, test_device()), x);
}

/* Each upload lands in the block that the previous sum has yet to read. */
TEST(an_upload_does_not_overtake_a_reader_of_its_block) {
    enum { UPLOADS = 50 };
    reel_tensor total = reel_zeros(REEL_SHAPE(2), REEL_F32);
    for (int i = 1; i <= UPLOADS; i++) {
        reel_scope scope = reel_scope_open();
        reel_assign(total, reel_add(total, reel_from_array((float[]){(float)i, 1}, REEL_SHAPE(2),
                                                           REEL_F32)));
        reel_scope_close(scope);
    }
    assert_values(total, 0, UPLOADS * (UPLOADS + 1) / 2.0, UPLOADS);
}

TEST(running_out_of_memory_names_the_sizes_and_can_be_survived) {
    reel_materialize(reel_zeros(REEL_SHAPE(INT64_C(1) << 40), REEL_F32));
    assert_error(REEL_ERROR_MEMORY, "out of memory on cuda:", "4398046511104 bytes", "in use");
    assert_values(reel_add(VECTOR(1, 2), VECTOR(3, 4)), 0, 4, 6);
}

TEST(gradients_cross_between_gpus) {
    reel_parse_device("cuda:1");
    if (!reel_ok()) {
        assert_error(REEL_ERROR_DEVICE, "no such GPU");
        skip();
    }
    reel_tensor x = reel_set_requires_grad(reel_to_device(VECTOR(1, 2), REEL_CUDA(0)), true);
    reel_tensor far = reel_to_device(x, REEL_CUDA(1));
    reel_add(x, far);
    assert_error(REEL_ERROR_DEVICE, "on cuda:0 and on cuda:1");
    reel_backward(reel_matmul(far, far));
    assert_values(reel_grad(x), 0, 2, 4);
}

/* TF32 keeps 10 bits of fraction, so it takes 1 + 2^-12 for 1. */
static double product_of_ones(bool convolve) {
    reel_shape shape = convolve ? REEL_SHAPE(64, 64, 1, 1) : REEL_SHAPE(256, 256);
    reel_tensor x = reel_full(convolve ? REEL_SHAPE(8, 64, 16, 16) : shape, 1 + 0x1p-12, REEL_F32);
    reel_tensor w = reel_ones(shape, REEL_F32);
    return reel_item(reel_max(convolve ? reel_conv2d(x, w, NULL) : reel_matmul(x, w), REEL_ALL_AXES,
                              false)) /
           (double)shape.dim[1];
}

TEST(tf32_is_used_only_on_request) {
    for (int convolve = 0; convolve < 2; convolve++) {
        assert_true(product_of_ones(convolve) == 1 + 0x1p-12);
        reel_autocast(reel_amp_new(.dtype = REEL_TF32));
        double rounded = product_of_ones(convolve);
        reel_autocast(NULL);
        assert_true(rounded == 1);
    }
    reel_configure_cuda(REEL_CPU, .fast_attention = true);
    assert_error(REEL_ERROR_DEVICE, "not for cpu");
}

TEST(timed_convolutions_give_the_same_training) {
    small_run plain = small_run_new(test_device(), REEL_F32, 12);
    small_run_step(&plain, 0);
    reel_configure_cuda(test_device(), .time_convolutions = true);
    small_run timed = small_run_new(test_device(), REEL_F32, 12);
    small_run_step(&timed, 0);
    reel_configure_cuda(test_device());
    assert_true(largest_difference(small_run_weights(&plain), small_run_weights(&timed)) < 1e-6);
}

static void check_scatter(int64_t lines_of_indices) {
    reel_use_device(REEL_CPU);
    reel_tensor rows = reel_randint(REEL_SHAPE(3000, lines_of_indices), 0, 37),
                values = reel_randn(REEL_SHAPE(3000, 5), REEL_F32);
    reel_tensor sums[2];
    for (int i = 0; i < 2; i++) {
        reel_device device = i ? test_device() : REEL_CPU;
        reel_use_device(device);
        reel_tensor index = reel_expand(reel_to_device(rows, device), REEL_SHAPE(3000, 5));
        sums[i] = reel_scatter_add(reel_zeros(REEL_SHAPE(37, 5), REEL_F32), 0, index,
                                   reel_to_device(values, device));
    }
    assert_same_bits(sums[0], sums[1]);
}

/* Long lines with their own indices, and with the same, as in an embedding's gradient. */
TEST(scatter_adds_in_the_cpus_order) {
    check_scatter(5);
    check_scatter(1);
    reel_shape none = REEL_SHAPE(3000, 0);
    reel_scatter_add(reel_zeros(REEL_SHAPE(5, 0), REEL_F32), 0, reel_zeros(none, REEL_I64),
                     reel_zeros(none, REEL_F32));
    assert_int_equal(reel_synchronize(test_device()), REEL_OK);
}

/* Part of a larger matrix, which starts `offset` elements in. */
static reel_tensor window(reel_tensor matrix, int64_t offset, int64_t width, int64_t step) {
    return reel_slice(matrix, 1, offset, offset + width * step, step);
}

static reel_tensor copied_on(reel_device device, reel_tensor x, int64_t offset, int64_t step) {
    reel_use_device(device);
    x = reel_to_device(x, device);
    reel_tensor y = reel_full_like(x, 0), column = window(x, 0, 1, 1);
    reel_assign(window(y, offset / 2, 19, 1), reel_maximum(window(x, offset, 19, step), column));
    reel_assign(window(y, 32 + offset, 16, step), reel_maximum(window(x, 0, 16, 1), column));
    return y;
}

/* A generated kernel moves 16 bytes at once only where they are whole, dense and aligned. */
TEST(pointwise_kernels_take_any_alignment_and_stride) {
    for (reel_dtype dtype = REEL_F64; dtype <= REEL_BOOL; dtype++) {
        reel_use_device(REEL_CPU);
        reel_tensor x = reel_cast(reel_randint(REEL_SHAPE(3, 80), 0, 100), dtype);
        for (int64_t offset = 0; offset <= 16; offset++)
            for (int64_t step = 1; step <= 2; step++)
                assert_same_bits(copied_on(test_device(), x, offset, step),
                                 copied_on(REEL_CPU, x, offset, step));
    }
}

static reel_tensor large_program_on(reel_device device, reel_tensor x, int64_t width) {
    reel_use_device(device);
    x = reel_to_device(x, device);
    reel_tensor y = reel_full_like(x, 0), row = reel_slice(reel_select(x, 0, 0), 0, 0, width, 1);
    reel_assign(window(y, 0, width, 1),
                reel_maximum(reel_minimum(window(x, 0, width, 1), row), window(x, 3, 1, 1)));
    return reel_maximum(y, x);
}

/* A large tensor gets a kernel that knows which operands are dense, and whether rows end short. */
TEST(large_tensors_get_the_same_values_from_their_own_kernels) {
    const reel_dtype dtypes[] = {REEL_F32, REEL_BF16, REEL_U8};
    for (int i = 0; i < 6; i++) {
        reel_use_device(REEL_CPU);
        reel_tensor x = reel_cast(reel_randint(REEL_SHAPE(131, 1040), 0, 100), dtypes[i / 2]);
        assert_same_bits(large_program_on(test_device(), x, 1024 + 5 * (i % 2)),
                         large_program_on(REEL_CPU, x, 1024 + 5 * (i % 2)));
    }
}

/* Small integers keep the sums exact. */
TEST(tall_matrices_sum_down_their_columns) {
    const int64_t widths[] = {2, 12, 45, 136};
    for (reel_dtype dtype = REEL_F64; dtype <= REEL_BF16; dtype++)
        for (int i = 0; i < 4; i++) {
            reel_use_device(REEL_CPU);
            reel_tensor x = reel_cast(reel_randint(REEL_SHAPE(601, 144), -3, 4), dtype);
            reel_tensor there = window(reel_to_device(x, test_device()), 0, widths[i], 1);
            assert_same_bits(reel_sum(there, REEL_AXES(0), false),
                             reel_sum(window(x, 0, widths[i], 1), REEL_AXES(0), false));
        }
}

/* 2 GiB twice, which is too slow to simulate. */
TEST(elements_past_two_to_the_31_are_reached) {
    if (is_simulated()) skip();
    const int64_t count = (INT64_C(1) << 31) + 5;
    reel_tensor x = reel_ones(REEL_SHAPE(count), REEL_U8);
    reel_assign(reel_select(x, 0, -1), reel_integer(7));
    reel_tensor doubled = reel_add(x, x);
    assert_values(reel_sum(doubled, REEL_ALL_AXES, false), 0, 2.0 * (double)count + 12);
    assert_values(reel_gather(doubled, 0, reel_argmax(doubled, 0, true)), 0, 14);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(random_numbers_are_the_cpus),
        CASE(an_upload_larger_than_the_staging_ring_arrives_whole),
        CASE(an_upload_does_not_overtake_a_reader_of_its_block),
        CASE(running_out_of_memory_names_the_sizes_and_can_be_survived),
        CASE(gradients_cross_between_gpus),
        CASE(tf32_is_used_only_on_request),
        CASE(timed_convolutions_give_the_same_training),
        CASE(scatter_adds_in_the_cpus_order),
        CASE(pointwise_kernels_take_any_alignment_and_stride),
        CASE(large_tensors_get_the_same_values_from_their_own_kernels),
        CASE(tall_matrices_sum_down_their_columns),
        CASE(elements_past_two_to_the_31_are_reached),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
