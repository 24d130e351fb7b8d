#include "tests/cuda/simulator/cublaslt/product.h"

#include "tests/cuda/simulator/control.h"
#include "tests/cuda/simulator/device/memory.h"

#include <math.h>
#include <stdlib.h>
#include <string.h>

enum { PARTIAL_SUM_LENGTH = 64 };
/* Hopper's fp8 units add 32 terms at a time to a sum that they cut to 14 bits, and cuBLASLt moves
 * that sum into an f32 one after 128 terms. */
enum { FP8_STEP = 32, FP8_RUN = 128, FP8_SUM_BITS = 14 };

/* Of the element in row i and column j of the matrix as the product sees it. */
static int64_t offset(const lt_product *product, int matrix, int batch, int64_t i, int64_t j) {
    const lt_layout *layout = &product->layouts[matrix];
    bool transposed = matrix <= LT_B && product->transposed[matrix];
    return batch * layout->batch_stride +
           (transposed ? j + i * layout->leading : i + j * layout->leading);
}

static double input(const lt_product *product, int matrix, int batch, int64_t i, int64_t j) {
    return sim_load(product->formats[matrix], product->inputs[matrix],
                    offset(product, matrix, batch, i, j));
}

static void sum_column(const lt_product *product, int batch, int64_t j, const double *a,
                       double *sums) {
    memset(sums, 0, (size_t)product->m * sizeof *sums);
    for (int64_t l = 0; l < product->k; l++) {
        sim_add_scaled(sums, input(product, LT_B, batch, l, j), a + l * product->m, product->m);
        if (product->rounds_partial_sums && (l + 1) % PARTIAL_SUM_LENGTH == 0)
            for (int64_t i = 0; i < product->m; i++)
                sums[i] = sim_round(product->formats[LT_D], sums[i]);
    }
}

static double cut_short(double sum) {
    int exponent = 0;
    double fraction = frexp(sum, &exponent);
    return ldexp(trunc(fraction * (1 << FP8_SUM_BITS)), exponent - FP8_SUM_BITS);
}

/* `sums` has room for twice the column. */
static void sum_fp8_column(const lt_product *product, int batch, int64_t j, const double *a,
                           double *sums) {
    int64_t m = product->m;
    double *run = sums + m;
    memset(sums, 0, 2 * (size_t)m * sizeof *sums);
    for (int64_t l = 1; l <= product->k; l++) {
        sim_add_scaled(run, input(product, LT_B, batch, l - 1, j), a + (l - 1) * m, m);
        if (l % FP8_STEP && l < product->k) continue;
        for (int64_t i = 0; i < m; i++) run[i] = cut_short(run[i]);
        if (l % FP8_RUN && l < product->k) continue;
        sim_add_scaled(sums, 1, run, m);
        memset(run, 0, (size_t)m * sizeof *run);
    }
}

static void store_column(const lt_product *product, int batch, int64_t j, const double *sums) {
    double alpha = product->alpha;
    for (int i = LT_A; i <= LT_B; i++) alpha *= product->scale[i] ? *product->scale[i] : 1;
    for (int64_t i = 0; i < product->m; i++) {
        double value = alpha * sums[i];
        if (product->beta != 0) value += product->beta * input(product, LT_C, batch, i, j);
        if (product->bias) value += sim_load(product->formats[LT_D], product->bias, i);
        if (product->relu && value < 0) value = 0;
        sim_store(product->formats[LT_D], product->result, offset(product, LT_D, batch, i, j),
                  value);
    }
}

void lt_run_product(const void *data) {
    const lt_product *product = data;
    int64_t m = product->m, k = product->k;
    if (product->workspace_bytes) memset(product->workspace, SIM_POISON, product->workspace_bytes);
    double *a = sim_new((size_t)(m * k) * sizeof *a), *sums = sim_new(2 * (size_t)m * sizeof *sums);
    for (int batch = 0; batch < product->layouts[LT_D].batch; batch++) {
        for (int64_t l = 0; l < k; l++)
            for (int64_t i = 0; i < m; i++) a[l * m + i] = input(product, LT_A, batch, i, l);
        for (int64_t j = 0; j < product->n; j++) {
            (lt_is_fp8(product) ? sum_fp8_column : sum_column)(product, batch, j, a, sums);
            store_column(product, batch, j, sums);
        }
    }
    free(a);
    free(sums);
}
