/* The inner loops of the dense matrix product.
 *
 * A tile of c, 6 rows by 2 vectors, stays in 12 registers while k runs: each step loads two vectors
 * of b and six single values of a for 12 multiply-adds, which keeps both FMA units busy. Twice the
 * rows would fit the registers of AVX-512, but measure slower. */
#ifndef RL_BACKEND_CPU_KERNELS_PANEL_H
#define RL_BACKEND_CPU_KERNELS_PANEL_H

#include "backend/cpu/kernels/pack.h"

#include <stdalign.h>

#define TILE_ROWS ((int64_t)RL_GEMM_TILE_ROWS)
#define PANEL (2 * LANES)
#define TASK_WIDTH (4 * PANEL) /* the columns that a thread takes at a time */

/* c [m, PANEL] = a b, or c += a b. a's element (i, p) lies at
 * (i / 6) * a_tile + (i % 6) * a_row + p * a_step, which covers plain and packed layouts. */
typedef struct panel_product {
    int64_t m, k;
    const real *a;
    int64_t a_tile, a_row, a_step;
    const real *b;
    int64_t b_step;
    real *c;
    int64_t c_row;
    bool accumulate;
    bool in_pairs; /* each element of a and b is two bf16 values, at consecutive k */
    upcoming next;
} panel_product;

/* With no arithmetic, since a pair may spell any NaN. But as a real: AMD's processors broadcast
 * that while loading it, whereas an integer takes a turn on a unit that the multiply-adds need. */
INLINE vec splat_bits(const real *from) { return INTRINSIC(set1)(*from); }

/* In assembly, so that this one instruction needs no variant of its own. */
INLINE vec add_products(bool in_pairs, vec a, vec b, vec sum) {
    if (!in_pairs) return multiply_add(a, b, sum);
#ifdef RL_AVX512
    __asm__("vdpbf16ps %2, %1, %0" : "+v"(sum) : "v"(a), "v"(b));
#endif
    return sum;
}

INLINE void multiply_tile(bool in_pairs, int rows, const panel_product *p, const real *a, real *c) {
    vec sum[TILE_ROWS][2] = {0};
    const real *b = p->b;
    UNROLL for (int i = 0; i < rows; i++) UNROLL for (int64_t j = 0; j < PANEL; j += 16)
        __builtin_prefetch(c + i * p->c_row + j, 1);
    _Pragma("GCC unroll 4")
    for (int64_t left = p->k; left > 0; left--, a += p->a_step, b += p->b_step) {
        vec low = load(b), high = load(b + LANES);
        UNROLL for (int i = 0; i < rows; i++) {
            vec value = splat_bits(a + i * p->a_row);
            sum[i][0] = add_products(in_pairs, value, low, sum[i][0]);
            sum[i][1] = add_products(in_pairs, value, high, sum[i][1]);
        }
    }
    UNROLL for (int i = 0; i < rows; i++, c += p->c_row) {
        store(c, p->accumulate ? sum[i][0] + load(c) : sum[i][0]);
        store(c + LANES, p->accumulate ? sum[i][1] + load(c + LANES) : sum[i][1]);
    }
}

INLINE void multiply_rows(bool in_pairs, panel_product p) {
    for (; p.m >= TILE_ROWS; p.m -= TILE_ROWS, p.a += p.a_tile, p.c += TILE_ROWS * p.c_row) {
        prefetch_some(&p.next, 8 * VECTOR_BYTES / 32);
        multiply_tile(in_pairs, TILE_ROWS, &p, p.a, p.c);
    }
    switch (p.m) {
    case 5: multiply_tile(in_pairs, 5, &p, p.a, p.c); break;
    case 4: multiply_tile(in_pairs, 4, &p, p.a, p.c); break;
    case 3: multiply_tile(in_pairs, 3, &p, p.a, p.c); break;
    case 2: multiply_tile(in_pairs, 2, &p, p.a, p.c); break;
    case 1: multiply_tile(in_pairs, 1, &p, p.a, p.c); break;
    default: break;
    }
}

static __attribute__((noinline)) void multiply_panel(const panel_product *product) {
    if (VECTOR_BYTES == 64 && product->in_pairs)
        multiply_rows(true, *product);
    else
        multiply_rows(false, *product);
}

/* A last panel that is narrower than the others goes through a buffer. */
static void multiply_narrow_panel(panel_product p, int64_t columns) {
    enum { ROWS = 8 * RL_GEMM_TILE_ROWS };
    alignas(64) real buffer[ROWS * PANEL];
    panel_product piece = p;
    piece.c = buffer;
    piece.c_row = PANEL;
    piece.accumulate = false;
    for (int64_t first = 0; first < p.m; first += ROWS) {
        piece.m = RL_MIN(p.m - first, ROWS);
        piece.a = p.a + first / TILE_ROWS * p.a_tile;
        multiply_panel(&piece);
        for (int64_t i = 0; i < piece.m; i++) {
            real *c = p.c + (first + i) * p.c_row;
            for (int64_t j = 0; j < columns; j++)
                c[j] = p.accumulate ? c[j] + buffer[i * PANEL + j] : buffer[i * PANEL + j];
        }
    }
}

/* Some columns of a block of c, for which `p` has a and b. */
INLINE void multiply_columns(const rl_gemm *g, panel_product p, int64_t first, int64_t columns) {
    p.c = (real *)g->c.data + first;
    p.c_row = g->c.row;
    p.accumulate = g->accumulate;
    p.next = upcoming_block(g->b, 0, first + PANEL, g->k, RL_MIN(g->n - first - PANEL, PANEL));
    if (columns == PANEL)
        multiply_panel(&p);
    else
        multiply_narrow_panel(p, columns);
}

#endif
