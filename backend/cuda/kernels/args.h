/* The arguments of Reel's own kernels: read by the host as C, and by the kernels as CUDA. */
#ifndef RL_BACKEND_CUDA_KERNELS_ARGS_H
#define RL_BACKEND_CUDA_KERNELS_ARGS_H

#include "backend/backend.h"

enum { RL_BLOCK = 256, RL_WARP = 32, RL_PACK = 4 };

/* The first bad index that a kernel met. It stays set until the host has reported it. */
typedef struct rl_fault {
    int raised;
    int64_t index, size;
} rl_fault;

/* A block is `term_lanes` threads for each of RL_BLOCK / term_lanes results. Block (x, y) reduces
 * share y of the terms, and writes `split_stride` * y elements further on. */
typedef struct rl_reduce_args {
    rl_reduce_op op;
    rl_view x, out;
    rl_layout terms;
    int64_t result_count, term_count, split_stride;
    int term_lanes;
    bool terms_adjacent; /* neighbouring threads take neighbouring terms, not results */
    double divisor;
} rl_reduce_args;

typedef struct rl_softmax_args {
    const void *x;
    reel_dtype dtype;
    int64_t rows, length, row_stride;
    int lanes;   /* for each row: RL_WARP or RL_BLOCK */
    bool packed; /* every row starts on 16 bytes */
    void *max, *sum;
} rl_softmax_args;

/* A team of `width` x `depth` threads, all in one warp, walks one share of the scanned axis: it is
 * `width` neighbours along the inner axis, and `depth` along the scanned one. `totals` is
 * [outer, shares, inner], in f64 or i64. With no `out`, each share's total is written there. With
 * `out`, each share but the first starts from the entry before its own. */
typedef struct rl_scan_args {
    rl_reduce_op op;
    reel_dtype dtype;
    const void *x;
    void *out, *totals;
    int64_t length, inner, shares, share_length;
    int64_t strips, teams; /* of `width` along the inner axis; and outer * shares * strips */
    int width, depth;
} rl_scan_args;

enum { RL_SORT_TILE = 8 * RL_BLOCK };

/* Each row as `count` sorted runs. A run stands for `span` elements of the row, and holds the first
 * `kept` of them in order; the row's last may hold fewer. */
typedef struct rl_runs {
    uint64_t *keys; /* NULL if no merge follows */
    int64_t *places;
    int64_t count, span, kept, items_per_row;
} rl_runs;

/* sort_tiles makes `to` from x, and merge_runs from `from`. */
typedef struct rl_sort_args {
    const void *x;
    reel_dtype dtype;
    bool descending;
    int64_t rows, length;
    rl_runs from, to;
} rl_sort_args;

/* The three views have one shape, and the table's indexed axis has stride 0 in its view. For a
 * scatter they leave that axis out: each element starts a line of `length`, with these steps. */
typedef struct rl_index_args {
    rl_view table, index, values;
    int64_t count, size, stride;
    int64_t length, index_step, values_step;
    const int64_t *order; /* for scatter_sorted: the places along the one line of indices, sorted */
    int element_bytes;
    rl_fault *fault;
} rl_index_args;

typedef struct rl_random_args {
    rl_distribution distribution;
    uint64_t seed, counter;
    void *out;
    reel_dtype dtype;
    int per_counter;
    int64_t count;
} rl_random_args;

typedef enum rl_column_terms {
    RL_VALUES,     /* x */
    RL_DEVIATIONS, /* d and d * d, for d = x less its first row; the results are mean and variance
                    */
    RL_GRADIENTS,  /* g and g * (x - mean); with `scale` and `shift`, g is dy through a ReLU */
} rl_column_terms;

enum { RL_TOTALS_WIDTH = 4 };

/* Block (x, y) sums share y of the rows into partial[y][2][channels]. A second kernel adds those
 * up. */
typedef struct rl_channel_args {
    rl_column_terms terms;
    const void *x, *dy, *mean, *scale, *shift;
    reel_dtype dtype, result_dtype;
    int64_t rows, channels, row_stride;
    int splits, width; /* a power of two, up to RL_WARP */
    bool packed;       /* all rows and vectors are whole, aligned packs of RL_PACK elements */
    double *partial;
    void *first, *second; /* the results; NULL if unwanted */
} rl_channel_args;

/* `out` is y, or in the backward pass dx. There, `partial` is as above, with a share for a block.
 */
typedef struct rl_row_norm_args {
    const void *x, *dy, *weight, *bias, *gathered;
    void *out, *rounded, *mean, *inverse_std;
    double *partial;
    reel_dtype dtype, y_dtype;
    int64_t rows, length;
    double eps;
    int lanes; /* for each row: RL_WARP or RL_BLOCK */
    bool packed;
} rl_row_norm_args;

enum { RL_FP8_TILE = 128 };

/* As in rl_fp8_cast. With no scale, fp8_measure leaves an amax for each of its `parts` blocks. */
typedef struct rl_fp8_args {
    const void *x;
    reel_dtype dtype, format;
    int64_t rows, columns, stride, padded_rows, padded_columns, tiles_across, tiles;
    bool aligned; /* each row of x starts at a multiple of 16 bytes */
    int parts;
    const float *scale;
    float *amax, *partial, *unit[2];
    unsigned char *plain, *transposed;
} rl_fp8_args;

enum { RL_QUAD = 4, RL_BLOCK_QUADS = RL_PACKED_BLOCK / RL_QUAD, RL_PACKED_OUTPUTS = 4 };

/* A packed weight of n rows, each k weights in `quads` quads. unpack writes them to `out`. In a
 * product, block (x, y) works on row y of x, and `lanes` threads make RL_PACKED_OUTPUTS outputs. */
typedef struct rl_packed_args {
    const unsigned char *weight;
    const void *x, *bias;
    void *out;
    reel_dtype dtype;
    int64_t n, k, quads, row_bytes;
    int block_bytes;
    int lanes; /* RL_WARP or RL_BLOCK */
} rl_packed_args;

enum { RL_SEGMENTS_PER_LAUNCH = 32, RL_UPDATE_CHUNK = 16 * RL_BLOCK };

/* Many parameters in one launch. A block takes one chunk of one of them. */
typedef struct rl_update_args {
    rl_update update;
    const rl_fault *fault;
    int count;
    bool is_first_launch;
    double *partial, *squares; /* one for each block, and one for each segment */
    int first_block[RL_SEGMENTS_PER_LAUNCH + 1];
    rl_segment segment[RL_SEGMENTS_PER_LAUNCH];
} rl_update_args;

/* Pooling and convolution take backend.h's rl_pool and rl_conv as they are. */

/* Every kernel. Those for `real` come as a pair, f32 (for the half types too) and then f64. */
/* clang-format off */
#define RL_KERNELS(ONE, PAIR)                                           \
    ONE(reduce_real) ONE(reduce_integer) PAIR(softmax_stats)            \
    ONE(scan_real) ONE(scan_integer) ONE(sort_tiles) ONE(merge_runs)    \
    ONE(gather) ONE(scatter_add) ONE(scatter_sorted) ONE(draw)          \
    ONE(fp8_measure) ONE(fp8_cast_f32) ONE(fp8_cast_f16)                \
    ONE(fp8_cast_bf16)                                                  \
    PAIR(pool) PAIR(pool_grad) PAIR(conv)                               \
    ONE(unpack) PAIR(packed_linear)                                     \
    PAIR(channel_partials) PAIR(column_partials) PAIR(channel_totals)   \
    PAIR(row_norm) PAIR(row_norm_grad)                                  \
    ONE(round_stochastically)                                           \
    ONE(square_partials) ONE(square_totals) ONE(count_steps) ONE(update)
/* clang-format on */

#endif
