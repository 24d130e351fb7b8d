/* Adding rows to f64 totals, one after another, which is what a bias's gradient takes. */
#include "backend/cpu/kernels/simd.h"

INLINE void add_some_rows(reel_dtype dtype, int rows, double *totals, rl_matrix x, int64_t i,
                          int64_t left) {
    typedef double wide __attribute__((vector_size(LANES * sizeof(double))));
    wide sum;
    memcpy(&sum, totals + i, sizeof sum);
    UNROLL for (int row = 0; row < rows; row++) sum +=
        __builtin_convertvector(load_some(x.data, dtype, row * x.row + i, left), wide);
    memcpy(totals + i, &sum, sizeof sum);
}

INLINE void add_all_rows(reel_dtype dtype, double *totals, rl_matrix x, int64_t rows,
                         int64_t columns) {
    enum { AT_ONCE = 4 };
    for (int64_t row = 0; row < rows;) {
        rl_matrix next = rl_submatrix(x, row, 0);
        bool several = rows - row >= AT_ONCE;
        if (several)
            FOR_VECTORS(i, left, 0, columns, add_some_rows(dtype, AT_ONCE, totals, next, i, left));
        else
            FOR_VECTORS(i, left, 0, columns, add_some_rows(dtype, 1, totals, next, i, left));
        row += several ? AT_ONCE : 1;
    }
}

static void add_rows(double *totals, const rl_matrix *x, int64_t rows, int64_t columns) {
    WITH_DTYPE(add_all_rows, x->dtype, totals, *x, rows, columns);
}
