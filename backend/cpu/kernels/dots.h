/* A product with few rows or few columns, as dot products. Both operands are read where they lie,
 * along k, since a packed copy would have too few uses to repay it. */
#include "backend/cpu/kernels/epilogue.h"

enum { FEW_AT_ONCE = 3, MANY_AT_ONCE = 4 }; /* 12 sums, and their operands, fill 16 registers */

/* Each line of the operand with few meets each line of the other. */
typedef struct dot_tile {
    const void *few[FEW_AT_ONCE], *many[MANY_AT_ONCE];
    int64_t depth;
    real sum[FEW_AT_ONCE][MANY_AT_ONCE];
} dot_tile;

INLINE void add_terms(reel_dtype dtype, int few, const dot_tile *t, int64_t at, int64_t left,
                      vec sum[][MANY_AT_ONCE]) {
    vec x[FEW_AT_ONCE];
    UNROLL for (int i = 0; i < few; i++) x[i] = load_some(t->few[i], dtype, at, left);
    UNROLL for (int j = 0; j < MANY_AT_ONCE; j++) {
        vec y = load_some(t->many[j], dtype, at, left);
        UNROLL for (int i = 0; i < few; i++) sum[i][j] = multiply_add(x[i], y, sum[i][j]);
    }
}

INLINE void dot_lines(reel_dtype dtype, int few, dot_tile *t) {
    vec sum[FEW_AT_ONCE][MANY_AT_ONCE] = {0};
    FOR_VECTORS(at, left, 0, t->depth, add_terms(dtype, few, t, at, left, sum));
    UNROLL for (int i = 0; i < few; i++) UNROLL for (int j = 0; j < MANY_AT_ONCE; j++)
        t->sum[i][j] = add_lanes(sum[i][j]);
}

static void run_dot_tile(reel_dtype dtype, int64_t few, dot_tile *t) {
    if (few == 1)
        WITH_DTYPE(dot_lines, dtype, 1, t);
    else
        WITH_DTYPE(dot_lines, dtype, FEW_AT_ONCE, t);
}

/* Past the last row, it repeats that. */
INLINE void point_at_rows(const void **lines, int count, rl_matrix from, int64_t first,
                          int64_t rows) {
    int64_t pitch = from.row * (int64_t)(is_real(from.dtype) ? sizeof(real) : sizeof(uint16_t));
    for (int i = 0; i < count; i++)
        lines[i] = (const char *)from.data + RL_MIN(first + i, rows - 1) * pitch;
}

/* The rows of `a` are the few. `c` is of reals, with any strides. */
static void dot_block(rl_gemm g) {
    dot_tile t = {.depth = g.k};
    for (int64_t j = 0; j < g.n; j += MANY_AT_ONCE) {
        point_at_rows(t.many, MANY_AT_ONCE, rl_transposed(g.b), j, g.n);
        for (int64_t i = 0; i < g.m; i += FEW_AT_ONCE) {
            point_at_rows(t.few, FEW_AT_ONCE, g.a, i, g.m);
            run_dot_tile(g.a.dtype, g.m - i, &t);
            for (int64_t row = i; row < RL_MIN(i + FEW_AT_ONCE, g.m); row++)
                for (int64_t column = j; column < RL_MIN(j + MANY_AT_ONCE, g.n); column++)
                    ((real *)g.c.data)[row * g.c.row + column * g.c.column] =
                        t.sum[row - i][column - j];
        }
    }
}

static void dot_products(const rl_gemm *g, const void *bias, bool relu) {
    enum { BLOCK = 48 };
    real sums[BLOCK * BLOCK];
    for (int64_t i = 0; i < g->m; i += BLOCK)
        for (int64_t j = 0; j < g->n; j += BLOCK) {
            rl_gemm block = {
                RL_MIN(g->m - i, BLOCK),  RL_MIN(g->n - j, BLOCK),  g->k,
                rl_submatrix(g->a, i, 0), rl_submatrix(g->b, 0, j), {sums, REAL_DTYPE, BLOCK, 1}};
            dot_block(block.m <= block.n ? block : rl_transposed_gemm(&block));
            rl_matrix found = block.c;
            block.c = rl_submatrix(g->c, i, j);
            finish_product(&block, &found, bias ? rl_element(bias, g->c.dtype, j) : NULL, relu);
        }
}
