/* The f32 matrix product.
 *
 * A tile of c, 6 rows by 2 vectors, stays in 12 registers while k runs: each step loads two vectors
 * of b and six single values of a for 12 multiply-adds, which keeps both FMA units busy. A panel of
 * b, two vectors wide, is packed into the L1 cache and used for every row of a's block, which waits
 * in L2. Packing also widens f16 and bf16, so those cost no pass of their own. */
#ifndef RL_BACKEND_CPU_KERNELS_GEMM_H
#define RL_BACKEND_CPU_KERNELS_GEMM_H

#include "backend/cpu/kernels/simd.h"

#include <stdalign.h>

#define TILE_ROWS ((int64_t)RL_GEMM_TILE_ROWS)
#define PANEL (2 * LANES)

/* Runs of memory that will be packed next. Their strides defeat the processor's own prefetching,
 * so each tile asks for a few lines of them. */
typedef struct upcoming {
    const char *run;
    int64_t runs, run_bytes, stride, done;
} upcoming;

INLINE void prefetch_some(upcoming *next) {
    enum { LINES_PER_TILE = 8 * VECTOR_BYTES / 32 };
    for (int line = 0; line < LINES_PER_TILE && next->runs > 0; line++) {
        __builtin_prefetch(next->run + next->done, 0, 2);
        if ((next->done += 64) < next->run_bytes) continue;
        next->done = 0;
        if (--next->runs > 0) next->run += next->stride;
    }
}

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
    upcoming next;
} panel_product;

INLINE void multiply_tile(int rows, const panel_product *p, const real *a, real *c) {
    vec sum[TILE_ROWS][2] = {0};
    const real *b = p->b;
    UNROLL for (int i = 0; i < rows; i++) __builtin_prefetch(c + i * p->c_row, 1);
    _Pragma("GCC unroll 4")
    for (int64_t left = p->k; left > 0; left--, a += p->a_step, b += p->b_step) {
        vec low = load(b), high = load(b + LANES);
        UNROLL for (int i = 0; i < rows; i++) {
            vec value = splat(a[i * p->a_row]);
            sum[i][0] = multiply_add(value, low, sum[i][0]);
            sum[i][1] = multiply_add(value, high, sum[i][1]);
        }
    }
    UNROLL for (int i = 0; i < rows; i++, c += p->c_row) {
        store(c, p->accumulate ? sum[i][0] + load(c) : sum[i][0]);
        store(c + LANES, p->accumulate ? sum[i][1] + load(c + LANES) : sum[i][1]);
    }
}

static __attribute__((noinline)) void multiply_panel(const panel_product *product) {
    panel_product p = *product;
    const real *a = p.a;
    real *c = p.c;
    int64_t rows = p.m;
    for (; rows >= TILE_ROWS; rows -= TILE_ROWS, a += p.a_tile, c += TILE_ROWS * p.c_row) {
        prefetch_some(&p.next);
        multiply_tile(TILE_ROWS, &p, a, c);
    }
    switch (rows) {
    case 5: multiply_tile(5, &p, a, c); break;
    case 4: multiply_tile(4, &p, a, c); break;
    case 3: multiply_tile(3, &p, a, c); break;
    case 2: multiply_tile(2, &p, a, c); break;
    case 1: multiply_tile(1, &p, a, c); break;
    default: break;
    }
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

/* Rows a power of two apart would fight over a few sets of the cache; the copy spaces them oddly.
 */
INLINE void pack_a_rows(reel_dtype dtype, rl_matrix a, real *to, panel_product *p) {
    int64_t pitch = rl_round_up(p->k, 16) | 16, m = p->m, k = p->k;
    for (int64_t i = 0; i < m; i++)
        FOR_VECTORS(at, left, 0, k,
                    store(to + i * pitch + at, load_some(a.data, dtype, i * a.row + at, left)));
    p->a_tile = TILE_ROWS * pitch;
    p->a_row = pitch;
    p->a_step = 1;
}

/* Each tile's six values for one k lie together. A whole vector is stored for them, and the next
 * store overwrites the excess, so each tile has a vector of slack. */
INLINE void pack_a_columns(reel_dtype dtype, rl_matrix a, real *to, panel_product *p) {
    enum { GROUP = 8 };
    int64_t m = p->m, k = p->k, tile = k * TILE_ROWS + LANES;
    for (int64_t first = 0; first < k; first += GROUP)
        for (int64_t i = 0; i < m; i += TILE_ROWS)
            for (int64_t at = first; at < RL_MIN(first + GROUP, k); at++)
                store(to + i / TILE_ROWS * tile + at * TILE_ROWS,
                      load_some(a.data, dtype, at * a.column + i, m - i));
    p->a_tile = tile;
    p->a_row = 1;
    p->a_step = TILE_ROWS;
}

INLINE void pack_b_rows(reel_dtype dtype, rl_matrix b, int64_t k, int64_t first, int64_t columns,
                        real *to) {
    for (int64_t at = 0; at < k; at++, to += PANEL) {
        int64_t index = at * b.row + first;
        store(to, load_some(b.data, dtype, index, columns));
        store(to + LANES, columns > LANES ? load_some(b.data, dtype, index + LANES, columns - LANES)
                                          : (vec){0});
    }
}

/* Transposes 8 x 8 values in three rounds: of single values, of pairs, and of halves. */
INLINE void transpose_8(__m256 row[8]) {
    __m256 pair[8], quad[8];
    UNROLL for (int i = 0; i < 8; i += 2) {
        pair[i] = _mm256_unpacklo_ps(row[i], row[i + 1]);
        pair[i + 1] = _mm256_unpackhi_ps(row[i], row[i + 1]);
    }
    UNROLL for (int i = 0; i < 8; i += 2) {
        int first = (i & 4) + (i >> 1 & 1);
        quad[i] = _mm256_shuffle_ps(pair[first], pair[first + 2], 0x44);
        quad[i + 1] = _mm256_shuffle_ps(pair[first], pair[first + 2], 0xEE);
    }
    UNROLL for (int i = 0; i < 4; i++) {
        row[i] = _mm256_permute2f128_ps(quad[i], quad[i + 4], 0x20);
        row[i + 4] = _mm256_permute2f128_ps(quad[i], quad[i + 4], 0x31);
    }
}

/* Eight columns of b, each a vector long, into as many rows of the panel. */
INLINE void pack_b_square(reel_dtype dtype, const rl_matrix *b, int64_t index, int64_t columns,
                          int64_t left, real *to) {
    vec loaded[8];
    UNROLL for (int j = 0; j < 8; j++) loaded[j] =
        j < columns ? load_some(b->data, dtype, index + j * b->column, left) : (vec){0};
    UNROLL for (int half = 0; half < LANES; half += 8) {
        __m256 row[8];
        UNROLL for (int j = 0; j < 8; j++)
            memcpy(&row[j], (const real *)&loaded[j] + half, sizeof row[j]);
        transpose_8(row);
        UNROLL for (int j = 0; j < 8; j++) _mm256_store_ps(to + (half + j) * PANEL, row[j]);
    }
}

INLINE void pack_b_columns(reel_dtype dtype, rl_matrix b, int64_t k, int64_t first, int64_t columns,
                           real *to) {
    for (int64_t j = 0; j < PANEL; j += 8) {
        int64_t index = (first + j) * b.column;
        if (columns - j >= 8)
            FOR_VECTORS(at, left, 0, k,
                        pack_b_square(dtype, &b, index + at, 8, left, to + at * PANEL + j));
        else
            FOR_VECTORS(
                at, left, 0, k,
                pack_b_square(dtype, &b, index + at, columns - j, left, to + at * PANEL + j));
    }
}

/* An f32 `a` is read where it lies if its rows stream well, or if a copy would have few uses. */
static void prepare_a(const rl_gemm *g, real *scratch, panel_product *p) {
    enum { FEW_COLUMNS = 64, CACHE_WAY = 1024 }; /* rows 4 KiB apart share a set of the L1 cache */
    bool rows_stream = g->a.column == 1 && g->a.row % CACHE_WAY != 0;
    if (is_real(g->a.dtype) && (rows_stream || g->n <= FEW_COLUMNS)) {
        *p = (panel_product){g->m, g->k, g->a.data, TILE_ROWS * g->a.row, g->a.row, g->a.column};
        return;
    }
    *p = (panel_product){g->m, g->k, scratch};
    if (g->a.column == 1)
        WITH_DTYPE(pack_a_rows, g->a.dtype, g->a, scratch, p);
    else
        WITH_DTYPE(pack_a_columns, g->a.dtype, g->a, scratch, p);
}

static void prepare_b(const rl_gemm *g, int64_t first, int64_t columns, real *panel,
                      panel_product *p) {
    p->b = panel;
    p->b_step = PANEL;
    if (g->b.column != 1) {
        WITH_DTYPE(pack_b_columns, g->b.dtype, g->b, g->k, first, columns, panel);
    } else if (is_real(g->b.dtype) && columns == PANEL && g->m <= 2 * TILE_ROWS) {
        p->b = (const real *)g->b.data + first;
        p->b_step = g->b.row;
    } else {
        WITH_DTYPE(pack_b_rows, g->b.dtype, g->b, g->k, first, columns, panel);
    }
}

static upcoming panel_at(const rl_gemm *g, int64_t first) {
    int64_t columns = RL_MIN(g->n - first, PANEL), size = is_real(g->b.dtype) ? 4 : 2;
    if (columns <= 0) return (upcoming){0};
    const char *start = (const char *)g->b.data + first * g->b.column * size;
    if (g->b.column == 1) return (upcoming){start, g->k, columns * size, g->b.row * size};
    return (upcoming){start, columns, g->k * size, g->b.column * size};
}

static void gemm(const rl_gemm *g, void *scratch) {
    _Static_assert(RL_GEMM_DEPTH % LANES == 0, "packing writes whole vectors' worth of rows");
    alignas(64) real panel[RL_GEMM_DEPTH * PANEL];
    panel_product p;
    prepare_a(g, scratch, &p);
    p.c_row = g->c.row;
    p.accumulate = g->accumulate;
    for (int64_t first = 0; first < g->n; first += PANEL) {
        int64_t columns = RL_MIN(g->n - first, PANEL);
        prepare_b(g, first, columns, panel, &p);
        p.c = (real *)g->c.data + first;
        p.next = panel_at(g, first + PANEL);
        if (columns == PANEL)
            multiply_panel(&p);
        else
            multiply_narrow_panel(p, columns);
    }
}

#endif
