/* For test_attention.c: a problem's tensors, the backend's entry on them, and the same formula as
 * plain loops in f64. */
#ifndef TESTS_CUDA_ATTENTION_TRIAL_H
#define TESTS_CUDA_ATTENTION_TRIAL_H

#include "autograd/tensor.h"
#include "backend/device.h"
#include "base/philox.h"
#include "tests/support/support.h"

#include <math.h>
#include <stdlib.h>

typedef struct problem {
    int64_t batches, heads, groups, queries, keys, depth, value_depth, first, last;
    const char *mask, *bias; /* the axes that it has: "B--S" is a padding mask */
    double dropout;
    reel_dtype dtype;
    bool packed; /* q, k and v are parts of one [B, T, 3, H, D], as are their gradients */
    bool misaligned;
} problem;

/* clang-format off */
#define PROBLEM(...) __extension__({                                                        \
    _Pragma("GCC diagnostic push") _Pragma("GCC diagnostic ignored \"-Woverride-init\"")    \
    problem made_ = {.dtype = REEL_BF16, .batches = 2, .heads = 2, .groups = 2,             \
                     .queries = 24, .keys = 24, .depth = 16, .value_depth = 16,             \
                     .first = INT64_MIN, .last = INT64_MAX, __VA_ARGS__};                   \
    _Pragma("GCC diagnostic pop") made_; })
/* clang-format on */

typedef struct trial {
    problem p;
    reel_tensor q, k, v, mask, bias, out, max, sum, d_out, d_q, d_k, d_v;
} trial;

enum { SEED = 77, COUNTER = 1001 };
static const double SCALE = 0.3;

static inline void draw_three(const problem *p, reel_tensor *q, reel_tensor *k, reel_tensor *v) {
    reel_tensor *parts[] = {q, k, v};
    if (p->packed) {
        reel_tensor all =
            reel_randn(REEL_SHAPE(p->batches, p->queries, 3, p->heads, p->depth), p->dtype);
        for (int i = 0; i < 3; i++) *parts[i] = reel_transpose(reel_select(all, 2, i), 1, 2);
        return;
    }
    int64_t skipped = p->misaligned ? 4 : 0;
    *q = reel_randn(REEL_SHAPE(p->batches, p->heads, p->queries, p->depth + 2 * skipped), p->dtype);
    *q = reel_slice(*q, 3, skipped, skipped + p->depth, 1);
    *k = reel_randn(REEL_SHAPE(p->batches, p->groups, p->keys, p->depth), p->dtype);
    *v = reel_randn(REEL_SHAPE(p->batches, p->groups, p->keys, p->value_depth), p->dtype);
}

/* A bias, or as a mask where that is finite. It hides a quarter of the keys, and of the last query
 * that it tells apart all of them. */
static inline reel_tensor draw_over_scores(const problem *p, const char *axes, bool is_mask) {
    if (!axes) return NULL;
    reel_shape full = REEL_SHAPE(p->batches, p->heads, p->queries, p->keys), own = full;
    for (int axis = 0; axis < 4; axis++)
        if (axes[axis] == '-') own.dim[axis] = 1;
    int64_t count = rl_numel(&own);
    reel_tensor place = reel_reshape(reel_arange(count, REEL_F32), own);
    reel_tensor in_last_row = reel_ge(place, reel_scalar((double)(count - own.dim[3])));
    reel_tensor luck = reel_where(in_last_row, reel_scalar(0), reel_rand(own, REEL_F32));
    reel_tensor seen = reel_gt(luck, reel_scalar(0.25));
    reel_tensor bias = reel_where(seen, reel_randn(own, REEL_F32), reel_scalar(-INFINITY));
    return reel_expand(reel_materialize(is_mask ? seen : bias), full);
}

/* The same problem gives the same numbers. What is to be written starts as noise. */
static inline trial trial_new(problem p) {
    trial t = {p};
    t.p.first = p.first < -p.queries ? -p.queries : p.first;
    t.p.last = p.last > p.keys ? p.keys : p.last;
    reel_seed(1);
    draw_three(&p, &t.q, &t.k, &t.v);
    draw_three(&p, &t.d_q, &t.d_k, &t.d_v);
    t.mask = draw_over_scores(&p, p.mask, true);
    t.bias = draw_over_scores(&p, p.bias, false);
    reel_shape out = REEL_SHAPE(p.batches, p.queries, p.heads, p.value_depth);
    t.out = reel_transpose(reel_randn(out, p.dtype), 1, 2);
    t.d_out = reel_randn(reel_shape_of(t.out), p.dtype);
    t.max = reel_randn(REEL_SHAPE(p.batches, p.heads, p.queries), REEL_F32);
    t.sum = reel_randn(reel_shape_of(t.max), REEL_F32);
    return t;
}

static inline bool trial_run(const trial *t, bool backward) {
    rl_attention job = {rl_read(t->q),
                        rl_read(t->k),
                        rl_read(t->v),
                        rl_read(t->out),
                        rl_read(t->mask),
                        rl_read(t->bias),
                        rl_read(t->max),
                        rl_read(t->sum),
                        SCALE,
                        t->p.first,
                        t->p.last,
                        t->p.dropout,
                        SEED,
                        COUNTER,
                        rl_read(backward ? t->d_out : NULL),
                        rl_read(t->d_q),
                        rl_read(t->d_k),
                        rl_read(t->d_v)};
    rl_device *device = rl_device_for(test_device());
    bool done = device->backend->attention(device, &job);
    assert_ok();
    return done;
}

static inline bool trial_forward(const trial *t) { return trial_run(t, false); }
static inline bool trial_backward(const trial *t) { return trial_run(t, true); }

/* A sum, and the sum of its terms' sizes, to which rounding errors are proportional. */
typedef struct tally {
    double value, size;
} tally;

typedef struct formula {
    const problem *p;
    double *q, *k, *v, *mask, *bias, *d_out, *weights;
    tally *out, *log_sum, *d_q, *d_k, *d_v;
} formula;

static inline double *values_of(reel_tensor x) {
    double *values = calloc((size_t)reel_numel(x), sizeof *values);
    reel_copy_out(reel_to_device(x, REEL_CPU), values, REEL_F64, NULL);
    return values;
}

static inline tally *tallies_for(reel_tensor x) {
    return calloc((size_t)reel_numel(x), sizeof(tally));
}

static inline double dot(const double *a, const double *b, int64_t count) {
    double sum = 0;
    for (int64_t i = 0; i < count; i++) sum += a[i] * b[i];
    return sum;
}

static inline void add_scaled(tally *sums, tally factor, const double *terms, int64_t count) {
    for (int64_t i = 0; i < count; i++) {
        sums[i].value += factor.value * terms[i];
        sums[i].size += factor.size * fabs(terms[i]);
    }
}

static inline double dropout_gain(const problem *p, int64_t row, int64_t key) {
    uint64_t counter = COUNTER + (uint64_t)(row * ((p->keys + 3) / 4) + key / 4);
    double uniform = (rl_philox(SEED, 0, counter).word[key % 4] >> 8) * 0x1p-24;
    return uniform >= (float)p->dropout ? 1 / (1 - p->dropout) : 0;
}

/* A row is one query of one head, and `base` counts the keys of earlier groups. */
static inline void find_weights(const formula *f, int64_t row, int64_t base) {
    const problem *p = f->p;
    int64_t t = row % p->queries;
    double sum = 0;
    for (int64_t s = 0, at = row * p->keys; s < p->keys; s++, at++) {
        bool seen = t + p->first <= s && s <= t + p->last && (!f->mask || f->mask[at] != 0);
        double score = SCALE * dot(f->q + row * p->depth, f->k + (base + s) * p->depth, p->depth);
        sum += f->weights[s] = seen ? exp(score + (f->bias ? f->bias[at] : 0)) : 0;
    }
    if (sum == 0) return;
    for (int64_t s = 0; s < p->keys; s++) f->weights[s] /= sum;
    f->log_sum[row] = (tally){log(sum), 1 + fabs(log(sum))};
}

static inline void work_out_row(const formula *f, int64_t row) {
    const problem *p = f->p;
    int64_t depth = p->depth, width = p->value_depth;
    int64_t base = row / p->queries / (p->heads / p->groups) * p->keys;
    const double *d_out = f->d_out + row * width;
    tally *out = f->out + row * width, mean = {0};
    find_weights(f, row, base);
    for (int64_t s = 0; s < p->keys; s++) {
        double weight = f->weights[s] * dropout_gain(p, row, s);
        add_scaled(out, (tally){weight, weight}, f->v + (base + s) * width, width);
        add_scaled(f->d_v + (base + s) * width, (tally){weight, weight}, d_out, width);
    }
    for (int64_t i = 0; i < width; i++) add_scaled(&mean, out[i], d_out + i, 1);
    for (int64_t s = 0; s < p->keys; s++) {
        double d_weight = dropout_gain(p, row, s) * dot(d_out, f->v + (base + s) * width, width);
        tally d_product = {SCALE * f->weights[s] * (d_weight - mean.value),
                           SCALE * f->weights[s] * (fabs(d_weight) + mean.size)};
        add_scaled(f->d_q + row * depth, d_product, f->k + (base + s) * depth, depth);
        add_scaled(f->d_k + (base + s) * depth, d_product, f->q + row * depth, depth);
    }
}

/* A sum of no terms must be exactly 0. Others may also lose what f16's subnormals do. Frees
 * `expected`. */
static inline void assert_near(const char *name, reel_tensor x, tally *expected, double error) {
    double *actual = values_of(x);
    for (int64_t i = 0, count = reel_numel(x); i < count; i++) {
        double allowed = expected[i].size > 0 ? error * expected[i].size + 0x1p-20 : 0;
        if (!(fabs(actual[i] - expected[i].value) <= allowed))
            fail_msg("%s[%d] is %g, not %g within %g", name, (int)i, actual[i], expected[i].value,
                     allowed);
    }
    free(actual);
    free(expected);
}

/* The output is rounded to 16 bits twice: the weights, and their sum with v. A gradient is rounded
 * as the weights or their gradient, as one head's or one slice's share, and as the total. */
static inline void assert_matches_the_formula(const trial *t) {
    formula f = {&t->p,
                 values_of(t->q),
                 values_of(t->k),
                 values_of(t->v),
                 t->mask ? values_of(t->mask) : NULL,
                 t->bias ? values_of(t->bias) : NULL,
                 values_of(t->d_out),
                 calloc((size_t)t->p.keys, sizeof(double)),
                 tallies_for(t->out),
                 tallies_for(t->max),
                 tallies_for(t->d_q),
                 tallies_for(t->d_k),
                 tallies_for(t->d_v)};
    for (int64_t row = 0; row < reel_numel(t->max); row++) work_out_row(&f, row);
    double rounding = t->p.dtype == REEL_F16 ? 0x1p-11 : 0x1p-8;
    reel_tensor log_sum = reel_add(t->max, reel_log(t->sum));
    assert_near("out", t->out, f.out, 2 * rounding);
    assert_near("max + log(sum)", log_sum, f.log_sum, 1e-5);
    assert_near("d_q", t->d_q, f.d_q, 3 * rounding);
    assert_near("d_k", t->d_k, f.d_k, 3 * rounding);
    assert_near("d_v", t->d_v, f.d_v, 3 * rounding);
    double *inputs[] = {f.q, f.k, f.v, f.mask, f.bias, f.d_out, f.weights};
    for (size_t i = 0; i < sizeof inputs / sizeof *inputs; i++) free(inputs[i]);
}

#endif
