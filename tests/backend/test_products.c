/* The CPU's product takes short cuts that depend on the data and on timing. None may change a bit.
 */
#include "autograd/tensor.h"
#include "backend/cpu/gemm.h"
#include "tests/support/support.h"

#include <pthread.h>

/* Several blocks and slices, and a narrow last panel, for every instruction set. */
enum { M = 301, K = 563, N = 423, NARROW = 47 };

static const reel_dtype dtypes[] = {REEL_F32, REEL_F16, REEL_BF16};

static reel_tensor matrix(int64_t rows, int64_t columns, reel_dtype dtype, bool transposed) {
    if (transposed) return reel_transpose(matrix(columns, rows, dtype, false), 0, 1);
    return reel_randn(REEL_SHAPE(rows, columns), dtype);
}

static reel_tensor mostly_zero(reel_tensor x, double threshold) {
    return reel_materialize(reel_relu(reel_sub(x, reel_scalar(threshold))));
}

/* Products this narrow never take the sparse kernel. */
static reel_tensor product_in_strips(reel_tensor a, reel_tensor b) {
    reel_tensor c = reel_zeros(REEL_SHAPE(M, N), reel_dtype_of(a));
    for (int64_t j = 0; j < N; j += NARROW)
        reel_assign(reel_slice(c, 1, j, j + NARROW, 1),
                    reel_matmul(a, reel_slice(b, 1, j, j + NARROW, 1)));
    return c;
}

static bool has_own_kernel(reel_dtype dtype) {
    return rl_cpu() && rl_kernels_for(dtype)->gemm &&
           !(dtype == REEL_BF16 && rl_this_cpu.onednn_products);
}

TEST(zeros_in_the_left_operand_change_nothing) {
    for (int i = 0; i < 4 * RL_COUNT(dtypes); i++) {
        reel_dtype dtype = dtypes[i / 4];
        if (!has_own_kernel(dtype)) continue;
        reel_tensor b = matrix(K, N, dtype, i & 1);
        for (int threshold = 0; threshold <= 6; threshold += 3) { /* a half, a few, none */
            reel_tensor a = mostly_zero(matrix(M, K, dtype, i & 2), threshold);
            assert_same_bits(reel_matmul(a, b), product_in_strips(a, b));
        }
    }
}

/* Products this short never have their operands swapped for the zeros. */
static reel_tensor product_in_bands(reel_tensor a, reel_tensor b) {
    enum { BAND = 43 };
    reel_tensor c = reel_zeros(REEL_SHAPE(M, N), reel_dtype_of(a));
    for (int64_t i = 0; i < M; i += BAND)
        reel_assign(reel_slice(c, 0, i, i + BAND, 1),
                    reel_matmul(reel_slice(a, 0, i, i + BAND, 1), b));
    return c;
}

TEST(zeros_in_the_right_operand_change_nothing) {
    for (int i = 0; i < 4 * RL_COUNT(dtypes); i++) {
        reel_dtype dtype = dtypes[i / 4];
        if (!has_own_kernel(dtype)) continue;
        reel_tensor a = matrix(M, K, dtype, i & 2), b = mostly_zero(matrix(K, N, dtype, i & 1), 0);
        assert_same_bits(reel_matmul(a, b), product_in_bands(a, b));
    }
}

/* Few samples swap the operands, which all M do not. */
TEST(a_layer_gives_a_few_samples_the_bits_that_it_gives_many) {
    for (int i = 0; i < RL_COUNT(dtypes); i++) {
        if (!has_own_kernel(dtypes[i])) continue;
        reel_tensor x = matrix(M, K, dtypes[i], false), weight = matrix(N, K, dtypes[i], false);
        reel_tensor bias = reel_randn(REEL_SHAPE(N), dtypes[i]),
                    all = reel_linear_relu(x, weight, bias);
        for (int64_t few = 15; few <= 47; few += 16)
            assert_same_bits(reel_linear_relu(reel_slice(x, 0, 0, few, 1), weight, bias),
                             reel_slice(all, 0, 0, few, 1));
    }
}

/* Small integers, whose sums are exact in f32, and in bf16 at this depth. */
static reel_tensor odd_corner(int64_t rows, int64_t columns, bool transposed) {
    if (transposed) return reel_transpose(odd_corner(columns, rows, false), 0, 1);
    reel_tensor all = reel_full(REEL_SHAPE(rows + 2, columns + 2), NAN, REEL_BF16);
    reel_tensor corner = reel_slice(reel_slice(all, 0, 1, rows + 1, 1), 1, 1, columns + 1, 1);
    reel_assign(corner, reel_randint(REEL_SHAPE(rows, columns), -1, 2));
    return corner;
}

/* Where the hardware takes bf16 in pairs, an odd depth must be padded, and not with a neighbour. */
TEST(a_bf16_product_reads_nothing_beside_its_operands) {
    for (int i = 0; i < 8; i++) {
        int64_t depth = i & 4 ? 67 : 66;
        reel_tensor a = odd_corner(19, depth, i & 1), b = odd_corner(depth, 45, i & 2);
        reel_tensor exact = reel_matmul(reel_cast(a, REEL_F64), reel_cast(b, REEL_F64));
        assert_same_bits(reel_matmul(a, b), reel_cast(exact, REEL_BF16));
    }
}

static double count_nans(reel_tensor x) {
    return reel_item(reel_sum(reel_ne(x, x), REEL_ALL_AXES, false));
}

static void set_element(reel_tensor x, int64_t row, int64_t column, double value) {
    reel_assign(reel_select(reel_select(x, 0, row), 0, column), reel_scalar(value));
}

TEST(zero_times_infinity_is_still_nan) {
    reel_tensor a = reel_zeros(REEL_SHAPE(M, K), REEL_F32), b = matrix(K, N, REEL_F32, false);
    set_element(b, K - 1, 150, INFINITY);
    assert_true(count_nans(reel_matmul(a, b)) == M);
    set_element(a, 7, 100, NAN);
    assert_true(count_nans(reel_matmul(a, b)) == M + N - 1);
    assert_true(count_nans(reel_matmul(reel_transpose(b, 0, 1), reel_transpose(a, 0, 1))) ==
                M + N - 1);
}

static rl_matrix as_matrix(reel_tensor x) {
    rl_view view = rl_read(x);
    return (rl_matrix){view.data, view.dtype, view.layout.stride[0], view.layout.stride[1]};
}

typedef struct worker {
    pthread_t thread;
    rl_product_queue *queue;
    void *scratch;
} worker;

static void *work(void *context) {
    worker *self = context;
    rl_work_on(self->queue, self->scratch);
    return NULL;
}

static void *scratch_for(reel_dtype dtype) {
    int64_t bytes = (int64_t)rl_product_scratch(M, N, K, dtype, false);
    return rl_read(rl_empty(REEL_U8, rl_row_major(&REEL_SHAPE(bytes)))).data;
}

TEST(threads_that_share_a_queue_give_one_threads_bits) {
    for (int i = 0; i < 2 * RL_COUNT(dtypes); i++) {
        reel_dtype dtype = dtypes[i / 2];
        reel_tensor a = matrix(M, K, dtype, true), b = matrix(K, N, dtype, false);
        if (i & 1) a = mostly_zero(a, 0);
        reel_tensor alone = matrix(M, N, dtype, false), shared = matrix(M, N, dtype, false);
        rl_product product = {{M, N, K, as_matrix(a), as_matrix(b), as_matrix(alone)},
                              rl_read(reel_randn(REEL_SHAPE(N), dtype)).data,
                              .relu = true};
        rl_cpu_product(&product, scratch_for(dtype));

        rl_product_queue queue;
        product.gemm.c = as_matrix(shared);
        rl_queue_product(&queue, &product, scratch_for(dtype));
        worker workers[3];
        for (int j = 0; j < RL_COUNT(workers); j++)
            workers[j] = (worker){.queue = &queue, .scratch = scratch_for(dtype)};
        for (int j = 0; j < RL_COUNT(workers); j++)
            assert_int_equal(pthread_create(&workers[j].thread, NULL, work, &workers[j]), 0);
        for (int j = 0; j < RL_COUNT(workers); j++) pthread_join(workers[j].thread, NULL);
        assert_same_bits(shared, alone);
    }
}

int main(void) {
    const struct CMUnitTest tests[] = {
        CASE(zeros_in_the_left_operand_change_nothing),
        CASE(zeros_in_the_right_operand_change_nothing),
        CASE(a_layer_gives_a_few_samples_the_bits_that_it_gives_many),
        CASE(a_bf16_product_reads_nothing_beside_its_operands),
        CASE(zero_times_infinity_is_still_nan),
        CASE(threads_that_share_a_queue_give_one_threads_bits),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
