#include "backend/flops.h"

#include "base/heap.h"

_Thread_local double rl_flops;

void rl_count_dot_products(const rl_view *out, int64_t terms) {
    if (reel_ok()) rl_flops += 2 * (double)rl_numel(&out->layout.shape) * (double)terms;
}

/* 1 + 2 + ... + n */
static double triangle(int64_t n) { return n > 0 ? (double)n * (double)(n + 1) / 2 : 0; }

/* Those with key - query <= offset: a triangle, less the corners that stick out of the matrix. */
static double pairs_up_to(int64_t offset, int64_t queries, int64_t keys) {
    return triangle(queries + offset) - triangle(offset) - triangle(queries + offset - keys) +
           triangle(offset - keys);
}

double rl_pairs_in_window(int64_t queries, int64_t keys, int64_t first, int64_t last) {
    return RL_MAX(pairs_up_to(last, queries, keys) - pairs_up_to(first - 1, queries, keys), 0);
}
