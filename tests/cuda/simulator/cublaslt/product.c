#include "tests/cuda/simulator/cublaslt/product.h"

#include "tests/cuda/simulator/control.h"
#include "tests/cuda/simulator/device/memory.h"

#include <stdlib.h>
#include <string.h>

enum { PARTIAL_SUM_LENGTH = 64 };

/* Of the element in row i and column j of the matrix as the product sees it. */
static int64_t offset(const lt_product *product, int matrix, int batch, int64_t i, int64_t j) {
    const lt_layout *layout = &product->layouts[matrix];
    bool transposed = matrix <= LT_B && product->transposed[matrix];
    return batch * layout->batch_stride +
           (transposed ? j + i * layout->leading : i + j * layout->leading);
}

static double input(const lt_product *product, int matrix, int batch, int64_t i, int64_t j) {
    return sim_load(matrix == LT_C ? product->output : product->input, product->inputs[matrix],
                    offset(product, matrix, batch, i, j));
}

static void sum_column(const lt_product *product, int batch, int64_t j, const double *a,
                       double *sums) {
    memset(sums, 0, (size_t)product->m * sizeof *sums);
    for (int64_t l = 0; l < product->k; l++) {
        sim_add_scaled(sums, input(product, LT_B, batch, l, j), a + l * product->m, product->m);
        if (product->rounds_partial_sums && (l + 1) % PARTIAL_SUM_LENGTH == 0)
            for (int64_t i = 0; i < product->m; i++) sums[i] = sim_round(product->output, sums[i]);
    }
}

static void store_column(const lt_product *product, int batch, int64_t j, const double *sums) {
    for (int64_t i = 0; i < product->m; i++) {
        double value = product->alpha * sums[i];
        if (product->beta != 0) value += product->beta * input(product, LT_C, batch, i, j);
        if (product->bias) value += sim_load(product->output, product->bias, i);
        if (product->relu && value < 0) value = 0;
        sim_store(product->output, product->result, offset(product, LT_D, batch, i, j), value);
    }
}

void lt_run_product(const void *data) {
    const lt_product *product = data;
    int64_t m = product->m, k = product->k;
    if (product->workspace_bytes) memset(product->workspace, SIM_POISON, product->workspace_bytes);
    double *a = sim_new((size_t)(m * k) * sizeof *a), *sums = sim_new((size_t)m * sizeof *sums);
    for (int batch = 0; batch < product->layouts[LT_D].batch; batch++) {
        for (int64_t l = 0; l < k; l++)
            for (int64_t i = 0; i < m; i++) a[l * m + i] = input(product, LT_A, batch, i, l);
        for (int64_t j = 0; j < product->n; j++) {
            sum_column(product, batch, j, a, sums);
            store_column(product, batch, j, sums);
        }
    }
    free(a);
    free(sums);
}
