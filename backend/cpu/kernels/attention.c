/* Attention, a tile of scores at a time (Dao, Fu, Ermon, Rudra and Ré, 2022).
 *
 * A block of queries meets the keys that it can see, in runs. Each row keeps its largest score so
 * far and its sum of exponentials; when the first rises, what was gathered is scaled down. Backward
 * computes each tile's weights P again, from those two. With delta = rowsum(d_out * out):
 *     dV += P^T d_out,   dS = scale * P * (d_out V^T - delta),   dQ += dS K,   dK += dS^T Q. */
#include "backend/cpu/kernels/attention.h"

#include "backend/cpu/gemm.h"
#include "backend/cpu/kernels/exponential.h"
#include "base/philox.h"

enum { MOST_QUERIES = 96, MOST_KEYS = 256, SCORE_PITCH = MOST_KEYS + 16 };

typedef struct attention_job {
    const rl_attention *a;
    int64_t heads, groups, queries, keys, depth, value_depth; /* H, G, T, S, D and E */
    int64_t block, tasks;                                     /* queries in a block */
    _Atomic int64_t *next_task;
    char *scratch;
    size_t scratch_each;
} attention_job;

/* A thread's memory. The last three are for backward alone. */
typedef struct workspace {
    real *scores, *gathered; /* the second is for the block's output, or its dQ */
    void *for_products;
    real *slopes, *d_k, *d_v;
    size_t bytes;
} workspace;

typedef struct tile {
    int64_t batch, head;
    rl_span queries, keys;
} tile;

static void *carve(workspace *w, char *memory, size_t bytes) {
    size_t at = w->bytes;
    w->bytes += (size_t)rl_round_up((int64_t)bytes, 64);
    return memory ? memory + at : NULL;
}

/* With no memory, it only counts the bytes. */
static workspace lay_out(const attention_job *job, char *memory) {
    int64_t widest = RL_MAX(job->depth, job->value_depth), longest = RL_MAX(widest, MOST_KEYS);
    workspace w = {0};
    w.scores = carve(&w, memory, sizeof(real) * MOST_QUERIES * SCORE_PITCH);
    w.gathered = carve(&w, memory, sizeof(real) * MOST_QUERIES * (size_t)widest);
    w.for_products =
        carve(&w, memory, rl_product_scratch(longest, longest, longest, job->a->q.dtype, false));
    if (!job->a->d_out.data) return w;
    w.slopes = carve(&w, memory, sizeof(real) * MOST_QUERIES * SCORE_PITCH);
    w.d_k = carve(&w, memory, sizeof(real) * (size_t)(job->keys * job->depth));
    w.d_v = carve(&w, memory, sizeof(real) * (size_t)(job->keys * job->value_depth));
    return w;
}

static int64_t extent(rl_span span) { return span.end - span.begin; }

static rl_matrix rows_of(const rl_view *view, int64_t batch, int64_t head, int64_t row) {
    const int64_t *stride = view->layout.stride;
    return (rl_matrix){
        rl_element(view->data, view->dtype, batch * stride[0] + head * stride[1] + row * stride[2]),
        view->dtype, stride[2], 1};
}

static rl_matrix at_queries(const rl_view *view, const tile *t) {
    return rows_of(view, t->batch, t->head, t->queries.begin);
}

static rl_matrix at_keys(const attention_job *job, const rl_view *view, const tile *t) {
    return rows_of(view, t->batch, t->head / (job->heads / job->groups), t->keys.begin);
}

static rl_matrix reals(real *data, int64_t pitch) {
    return (rl_matrix){data, REAL_DTYPE, pitch, 1};
}

static void product(const workspace *w, rl_gemm gemm) {
    rl_cpu_product(&(rl_product){gemm}, w->for_products);
}

static int64_t statistics_at(const attention_job *job, const tile *t) {
    return (t->batch * job->heads + t->head) * job->queries + t->queries.begin;
}

static rl_span keys_seen_by(const attention_job *job, rl_span queries) {
    return (rl_span){RL_MAX(queries.begin + job->a->first, 0),
                     RL_MIN(queries.end + job->a->last, job->keys)};
}

static void add_bias(const rl_view *bias, const tile *t, int64_t query, real *row) {
    const real *values = rows_of(bias, t->batch, t->head, query).data;
    int64_t step = bias->layout.stride[3];
    for (int64_t i = 0; i < extent(t->keys); i++) row[i] += values[(t->keys.begin + i) * step];
}

static void apply_mask(const rl_view *mask_view, const tile *t, int64_t query, real *row) {
    const uint8_t *allowed = rows_of(mask_view, t->batch, t->head, query).data;
    int64_t step = mask_view->layout.stride[3];
    for (int64_t i = 0; i < extent(t->keys); i++)
        row[i] = allowed[(t->keys.begin + i) * step] ? row[i] : -INFINITY;
}

/* Makes scores of a row of products: minus infinity where hidden, and up to a whole vector. */
static void finish_scores(const attention_job *job, const tile *t, int64_t query, real *row) {
    int64_t count = extent(t->keys), padded = rl_round_up(count, LANES);
    rl_span seen = keys_seen_by(job, (rl_span){query, query + 1});
    for (int64_t i = count; i < padded; i++) row[i] = 0;
    for (int64_t i = 0; i < padded; i += LANES) store(row + i, load(row + i) * (real)job->a->scale);
    if (job->a->bias.data) add_bias(&job->a->bias, t, query, row);
    if (job->a->mask.data) apply_mask(&job->a->mask, t, query, row);
    for (int64_t i = 0; i < RL_MIN(seen.begin - t->keys.begin, count); i++) row[i] = -INFINITY;
    for (int64_t i = RL_MAX(RL_MIN(seen.end, t->keys.end) - t->keys.begin, 0); i < padded; i++)
        row[i] = -INFINITY;
}

static void find_scores(const attention_job *job, const workspace *w, const tile *t) {
    product(w,
            (rl_gemm){extent(t->queries), extent(t->keys), job->depth, at_queries(&job->a->q, t),
                      rl_transposed(at_keys(job, &job->a->k, t)), reals(w->scores, SCORE_PITCH)});
    for (int64_t i = 0; i < extent(t->queries); i++)
        finish_scores(job, t, t->queries.begin + i, w->scores + i * SCORE_PITCH);
}

static real largest_score(const real *row, int64_t count, real so_far) {
    vec best = splat(so_far);
    for (int64_t i = 0; i < count; i += LANES)
        best = pick(load(row + i) > best, load(row + i), best);
    for (int lane = 0; lane < LANES; lane++) so_far = RL_MAX(so_far, best[lane]);
    return so_far;
}

/* row = exp(row - max) * factor. Returns its sum. */
static real exponentiate(real *row, int64_t count, real max, real factor) {
    vec sum = {0};
    for (int64_t i = 0; i < count; i += LANES) {
        vec weights = vector_exp(load(row + i) - max) * factor;
        store(row + i, weights);
        sum += weights;
    }
    return add_lanes(sum);
}

/* What dropout multiplies each weight of a row by. */
static void dropout_factors(const attention_job *job, const tile *t, int64_t row, int64_t count,
                            real *factors) {
    const rl_attention *a = job->a;
    uint64_t counter =
        a->counter + (uint64_t)((statistics_at(job, t) + row) * rl_ceil_div(job->keys, 4));
    real kept = (real)(1 / (1 - a->dropout));
    rl_random_bits random = {0};
    for (int64_t i = 0; i < count; i++) {
        int64_t key = t->keys.begin + i;
        if (i == 0 || key % 4 == 0) random = rl_philox(a->seed, 0, counter + (uint64_t)key / 4);
        factors[i] = (float)(random.word[key % 4] >> 8) * 0x1p-24F >= (float)a->dropout ? kept : 0;
    }
}

static void multiply_each(real *row, const real *factors, int64_t count) {
    for (int64_t i = 0; i < count; i++) row[i] *= factors[i];
}

static void scale_row(real *row, int64_t count, real factor) {
    for (int64_t i = 0; i < count; i++) row[i] *= factor;
}

static void store_rows(rl_matrix to, const real *from, int64_t rows, int64_t columns) {
    for (int64_t row = 0; row < rows; row++)
        FOR_VECTORS(i, left, 0, columns,
                    store_some(to.data, to.dtype, row * to.row + i, left,
                               load_some(from, REAL_DTYPE, row * columns + i, left)));
}

/* Moves to the block's next run of keys, which begins empty. False when there are no more. */
static bool next_keys(const attention_job *job, tile *t) {
    rl_span seen = keys_seen_by(job, t->queries);
    t->keys.begin = RL_MAX(t->keys.end, seen.begin);
    t->keys.end = RL_MIN(t->keys.begin + MOST_KEYS, seen.end);
    return extent(t->keys) > 0;
}

static void attend_to_tile(const attention_job *job, const workspace *w, const tile *t, real *max,
                           real *sum) {
    int64_t count = extent(t->keys), width = job->value_depth;
    find_scores(job, w, t);
    for (int64_t i = 0; i < extent(t->queries); i++) {
        real *row = w->scores + i * SCORE_PITCH, factors[MOST_KEYS];
        real largest = largest_score(row, count, max[i]);
        if (largest > max[i] && max[i] > -INFINITY) {
            real shrink = LIBM(exp)(max[i] - largest);
            sum[i] *= shrink;
            scale_row(w->gathered + i * width, width, shrink);
        }
        max[i] = largest;
        sum[i] += exponentiate(row, count, largest > -INFINITY ? largest : 0, 1);
        if (job->a->dropout == 0) continue;
        dropout_factors(job, t, i, count, factors);
        multiply_each(row, factors, count);
    }
    product(w,
            (rl_gemm){extent(t->queries), width, count, reals(w->scores, SCORE_PITCH),
                      at_keys(job, &job->a->v, t), reals(w->gathered, width), .accumulate = true});
}

static void attend(const attention_job *job, const workspace *w, tile t) {
    int64_t rows = extent(t.queries), width = job->value_depth;
    real *max = (real *)job->a->max.data + statistics_at(job, &t),
         *sum = (real *)job->a->sum.data + statistics_at(job, &t);
    /* NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): NULL only when counting bytes */
    memset(w->gathered, 0, sizeof(real) * (size_t)(rows * width));
    for (int64_t i = 0; i < rows; i++) max[i] = -INFINITY, sum[i] = 0;
    while (next_keys(job, &t)) attend_to_tile(job, w, &t, max, sum);
    for (int64_t i = 0; i < rows; i++) {
        if (sum[i] == 0) max[i] = 0, sum[i] = 1;
        scale_row(w->gathered + i * width, width, 1 / sum[i]);
    }
    store_rows(at_queries(&job->a->out, &t), w->gathered, rows, width);
}

static void find_deltas(const attention_job *job, const tile *t, real *delta) {
    rl_matrix out = at_queries(&job->a->out, t), d_out = at_queries(&job->a->d_out, t);
    for (int64_t row = 0; row < extent(t->queries); row++) {
        vec sum = {0};
        FOR_VECTORS(i, left, 0, job->value_depth,
                    sum += load_some(out.data, out.dtype, row * out.row + i, left) *
                           load_some(d_out.data, out.dtype, row * d_out.row + i, left));
        delta[row] = add_lanes(sum);
    }
}

/* From scores and d_out V^T, to the weights after dropout and dS. */
static void find_slopes(const attention_job *job, const workspace *w, const tile *t,
                        const real *delta) {
    const rl_attention *a = job->a;
    const real *max = (real *)a->max.data + statistics_at(job, t),
               *sum = (real *)a->sum.data + statistics_at(job, t);
    int64_t count = extent(t->keys);
    bool drops = a->dropout > 0;
    real scale = (real)a->scale, factors[MOST_KEYS];
    for (int64_t i = 0; i < extent(t->queries); i++) {
        real *restrict weights = w->scores + i * SCORE_PITCH, *restrict slopes =
                                                                  w->slopes + i * SCORE_PITCH;
        exponentiate(weights, count, max[i], 1 / sum[i]);
        if (drops) dropout_factors(job, t, i, count, factors);
        if (drops) multiply_each(slopes, factors, count);
        for (int64_t j = 0; j < count; j++) slopes[j] = scale * weights[j] * (slopes[j] - delta[i]);
        if (drops) multiply_each(weights, factors, count);
    }
}

static void differentiate_block(const attention_job *job, const workspace *w, tile t) {
    const rl_attention *a = job->a;
    int64_t rows = extent(t.queries), d = job->depth, e = job->value_depth;
    rl_matrix d_out = at_queries(&a->d_out, &t), weights = reals(w->scores, SCORE_PITCH),
              slopes = reals(w->slopes, SCORE_PITCH);
    real delta[MOST_QUERIES];
    find_deltas(job, &t, delta);
    memset(w->gathered, 0, sizeof(real) * (size_t)(rows * d));
    while (next_keys(job, &t)) {
        int64_t count = extent(t.keys), first = t.keys.begin;
        find_scores(job, w, &t);
        product(w,
                (rl_gemm){rows, count, e, d_out, rl_transposed(at_keys(job, &a->v, &t)), slopes});
        find_slopes(job, w, &t, delta);
        product(w, (rl_gemm){count, e, rows, rl_transposed(weights), d_out,
                             reals(w->d_v + first * e, e), true});
        product(w, (rl_gemm){count, d, rows, rl_transposed(slopes), at_queries(&a->q, &t),
                             reals(w->d_k + first * d, d), true});
        product(w, (rl_gemm){rows, d, count, slopes, at_keys(job, &a->k, &t), reals(w->gathered, d),
                             true});
    }
    store_rows(at_queries(&a->d_q, &t), w->gathered, rows, d);
}

static rl_span block_from(const attention_job *job, int64_t first) {
    return (rl_span){first, RL_MIN(first + job->block, job->queries)};
}

/* One thread does all that adds to a group's dK and dV, so those sums have a fixed order. */
static void differentiate_group(const attention_job *job, const workspace *w, int64_t batch,
                                int64_t group) {
    int64_t share = job->heads / job->groups;
    /* NOLINTNEXTLINE(clang-analyzer-core.NonNullParamChecker): NULL only when counting bytes */
    memset(w->d_k, 0, sizeof(real) * (size_t)(job->keys * job->depth));
    memset(w->d_v, 0, sizeof(real) * (size_t)(job->keys * job->value_depth));
    for (int64_t head = group * share; head < (group + 1) * share; head++)
        for (int64_t first = 0; first < job->queries; first += job->block)
            differentiate_block(job, w, (tile){batch, head, block_from(job, first)});
    store_rows(rows_of(&job->a->d_k, batch, group, 0), w->d_k, job->keys, job->depth);
    store_rows(rows_of(&job->a->d_v, batch, group, 0), w->d_v, job->keys, job->value_depth);
}

/* Causal blocks differ in cost, so each thread takes the next task that is free. */
static void attention_part(const void *context, int part, int parts) {
    const attention_job *job = context;
    (void)parts;
    workspace w = lay_out(job, job->scratch + (size_t)part * job->scratch_each);
    int64_t blocks = rl_ceil_div(job->queries, job->block);
    for (int64_t task; (task = (*job->next_task)++) < job->tasks;) {
        int64_t head = task / blocks;
        if (job->a->d_out.data)
            differentiate_group(job, &w, task / job->groups, task % job->groups);
        else
            attend(job, &w,
                   (tile){head / job->heads, head % job->heads,
                          block_from(job, task % blocks * job->block)});
    }
}

void VARIANT_ATTENTION(rl_device *device, const rl_attention *a) {
    const int64_t *q = a->q.layout.shape.dim, *v = a->v.layout.shape.dim;
    _Atomic int64_t next_task = 0;
    attention_job job = {a, q[1], v[1], q[2], v[2], q[3], v[3], .next_task = &next_task};
    /* Smaller blocks skip more of a short causal triangle; larger ones repay packing the keys. */
    job.block = a->last < job.keys - 1 && job.keys <= MOST_KEYS ? MOST_QUERIES / 2 : MOST_QUERIES;
    job.tasks =
        q[0] * (a->d_out.data ? job.groups : job.heads * rl_ceil_div(job.queries, job.block));
    int parts =
        rl_product_parts(a->q.dtype, (double)rl_numel(&a->q.layout.shape) * (double)job.keys);
    parts = (int)RL_MIN(parts, job.tasks);
    job.scratch_each = lay_out(&job, NULL).bytes;
    rl_block *scratch = rl_block_take(device, (size_t)parts * job.scratch_each);
    if (!scratch) return;
    job.scratch = scratch->data;
    rl_parallel(parts, attention_part, &job);
    rl_block_give(scratch);
}
