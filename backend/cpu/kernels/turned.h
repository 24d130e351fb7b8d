/* A product computed as c^T = b^T a^T. The kernels treat their operands differently: they skip the
 * zeros of the left one and read its rows in place, but always pack the right one. So the roles are
 * sometimes worth swapping. Each sum has the same terms in the same order either way. */
#include "backend/cpu/kernels/epilogue.h"
#include "backend/cpu/kernels/gemm.h"

/* A few samples through a large layer spend much of their time transposing its weight. The costs
 * are in cycles: about one to transpose an element, and a half for a vector's multiply-add. */
static bool packs_less_turned(const rl_gemm *g) {
    double m = (double)g->m, n = (double)g->n, k = (double)g->k;
    double idle_lanes = (double)(rl_round_up(g->m, PANEL) - g->m);
    double turned = 2 * m * (k + n) + idle_lanes / (2 * LANES) * n * k;
    return g->b.column != 1 && g->m <= 2 * TASK_WIDTH && 2 * turned < n * k;
}

static bool gains_by_turning(const rl_gemm *g, bool may_skip_zeros) {
    rl_gemm turned = rl_transposed_gemm(g);
    if (may_skip_zeros && suits_sparse_gemm(g, g->n)) return false;
    return (may_skip_zeros && suits_sparse_gemm(&turned, turned.n)) || packs_less_turned(g);
}

static void turn_product(const rl_gemm *g, const rl_matrix *sums, const void *bias, bool relu) {
    alignas(64) real strip[TASK_WIDTH * PANEL];
    for (int64_t first = 0; first < g->m; first += PANEL) {
        rl_gemm upright = {g->n, RL_MIN(g->m - first, PANEL),
                           .c = rl_transposed(rl_submatrix(g->c, first, 0))};
        pack(rl_transposed(rl_submatrix(*sums, first, 0)), upright.m, upright.n, PANEL, strip);
        finish_product(&upright, &(rl_matrix){strip, REAL_DTYPE, PANEL, 1},
                       bias ? rl_element(bias, g->c.dtype, first) : NULL, relu);
    }
}
