/* The whole contract between Reel and a device.
 *
 * A backend sees plain strided views, and nothing of handles or the tape. Its callers have checked
 * shapes and dtypes, and allocated the outputs, which overlap no input unless an entry says so.
 * Any view may be empty. Work may be asynchronous, in the order of the calls; `download` and
 * `synchronize` wait for it. An entry reports trouble with reel_fail. The same call gives the same
 * bits every time.
 *
 * A fault that only the device can see, such as a bad index, is reported by the next `download` or
 * `synchronize`. From the fault until then, `update` changes nothing. */
#ifndef RL_BACKEND_BACKEND_H
#define RL_BACKEND_BACKEND_H

#include "backend/packed.h"
#include "backend/program.h"
#include "base/shape.h"

#include <reel/device.h>

typedef struct rl_device rl_device;
typedef struct rl_transport rl_transport; /* these two are in transport.h */
typedef struct rl_link rl_link;

typedef struct rl_view {
    void *data; /* NULL for an optional operand that is absent */
    reel_dtype dtype;
    rl_layout layout;
} rl_view;

typedef enum rl_reduce_op {
    RL_REDUCE_SUM,
    RL_REDUCE_MEAN,
    RL_REDUCE_PROD,
    RL_REDUCE_MAX, /* these four treat NaN as the extreme, and never see an empty axis */
    RL_REDUCE_MIN,
    RL_REDUCE_ARGMAX, /* along one axis; the first of equals */
    RL_REDUCE_ARGMIN,
} rl_reduce_op;

/* A draw gives element i the words of Philox(seed, 0, counter + i / n), where a counter serves
 * n = rl_draws_per_counter elements. Uniform f32, f16 and bf16 take the top 24, 11 or 8 bits of a
 * word, and f64 those of two. Normals come in pairs from two f64 uniforms u, v, computed in f64
 * as sqrt(-2 log(1 - u)) times the cosine and the sine of 2 pi v. */
typedef enum rl_distribution { RL_UNIFORM, RL_NORMAL } rl_distribution;

static inline int rl_draws_per_counter(rl_distribution distribution, reel_dtype dtype) {
    return distribution == RL_UNIFORM && dtype != REEL_F64 ? 4 : 2;
}

/* out = relu?(a b + bias), for a [batch, m, k] and b [batch, k, n] of one floating-point dtype.
 * Each matrix has stride 1 along one axis, and at least that axis's size along the other; the
 * batch stride may be 0. `out` is row-major, in that dtype or its compute dtype. */
typedef struct rl_matmul {
    rl_view a, b, out;
    rl_view bias; /* [n], dense, in out's dtype; optional */
    bool relu;
    bool tf32; /* f32 operands may be rounded to TF32 */
} rl_matmul;

/* An fp8 matrix is row-major bytes, with both sizes padded with zeros to multiples of 16, and then
 * its unit: the f32 that a byte's value is multiplied by. Its memory is a block of its own. */
typedef struct rl_fp8_matrix {
    void *data;
    reel_dtype format; /* REEL_F8_E4M3 or REEL_F8_E5M2 */
} rl_fp8_matrix;

static inline int64_t rl_fp8_padded(int64_t size) { return (size + 15) / 16 * 16; }

static inline int64_t rl_fp8_bytes(int64_t rows, int64_t columns) {
    return rl_fp8_padded(rows) * rl_fp8_padded(columns) + (int64_t)sizeof(float);
}

static inline float *rl_fp8_unit(void *data, int64_t rows, int64_t columns) {
    return (float *)((char *)data + rl_fp8_bytes(rows, columns)) - 1;
}

/* Rounds the f32 product x * scale to the nearest fp8 value, ties to even, with the unit 1 / scale.
 * A finite element saturates, and any other becomes NaN. x is [rows, columns], not empty, in f32,
 * f16 or bf16, with stride 1 along its last axis. All pointers are to the device. */
typedef struct rl_fp8_cast {
    rl_view x;
    reel_dtype format;
    const float
        *scale;  /* if it holds 0, x is read twice, and its own amax gives rl_fp8_scale_for */
    float *amax; /* optional: is raised to x's largest finite magnitude, atomically */
    void *plain, *transposed; /* fp8 matrices [rows, columns] and [columns, rows]; each optional */
} rl_fp8_cast;

/* out = relu?(a b^T + bias), for a [m, k] and b [n, k], of which at most one is E5M2. `out` is a
 * dense [m, n] in bf16 or f32. Sums may be kept in as few as 14 bits over 128 terms, then in f32.
 */
typedef struct rl_fp8_matmul {
    rl_fp8_matrix a, b;
    int64_t k;
    rl_view out;
    rl_view bias; /* [n], dense, in out's dtype; optional */
    bool relu;
} rl_fp8_matmul;

/* out [m, n] = x [m, k] weight^T + bias, for m up to RL_FEW_ROWS. All but the weight are dense and
 * of one floating-point dtype, and sums are kept in its compute dtype. No size is 0. */
typedef struct rl_packed_linear {
    rl_view x, weight, out;
    rl_view bias; /* [n]; optional */
} rl_packed_linear;

/* Each pair is height, then width. */
typedef struct rl_window {
    int64_t size[2], stride[2], padding[2], dilation[2];
} rl_window;

typedef enum rl_conv_pass {
    RL_CONV_FORWARD,     /* y from x and weight */
    RL_CONV_INPUT_GRAD,  /* x from y and weight */
    RL_CONV_WEIGHT_GRAD, /* weight from x and y; it may be in their compute dtype */
} rl_conv_pass;

/* x [N, C, H, W], weight [K, C / groups, R, S] and y [N, K, P, Q]: dense, channels-last, of one
 * floating-point dtype, and none of them empty. */
typedef struct rl_conv {
    rl_conv_pass pass;
    rl_view x, weight, y;
    rl_window window;
    int64_t groups;
    bool tf32; /* as in rl_matmul */
} rl_conv;

/* The view that a pass writes. */
static inline const rl_view *rl_conv_result(const rl_conv *conv) {
    return conv->pass == RL_CONV_FORWARD      ? &conv->y
           : conv->pass == RL_CONV_INPUT_GRAD ? &conv->x
                                              : &conv->weight;
}

/* x [N, C, H, W] and y [N, C, P, Q], dense and channels-last. With `choice`, which is i32 and laid
 * out as y, it pools by maximum and notes the place r * S + s of the first one (or the last NaN)
 * in each window. Without, it averages. Along each axis, y may have one more
 * window than fits, which runs past the padding. */
typedef struct rl_pool {
    rl_view x, y, choice;
    rl_window window;
} rl_pool;

/* y = relu?((x - mean) * scale + shift), where x is a dense [rows, C] matrix and each vector is
 * [C], dense, in x's compute dtype. Statistics are steps of their own, so that ranks can combine
 * theirs in between. Below, g is dy, but 0 wherever ReLU gave 0. */
typedef struct rl_channel_norm {
    rl_view x, mean, scale, shift;
    bool relu;
} rl_channel_norm;

/* y = (x - mean) * inverse_std * weight + bias, for each row of the dense [rows, C] matrix x, where
 * inverse_std = 1 / sqrt(mean((x - mean)^2) + eps). The vectors are dense, in x's compute dtype.
 * Each of y's four operations rounds, so a pointwise program gives the same bits. */
typedef struct rl_row_norm {
    rl_view x;
    rl_view weight, bias; /* [C]; each is optional */
    rl_view mean;         /* [rows]; without it the mean is taken as 0, which is RMS norm */
    rl_view inverse_std;  /* [rows] */
    double eps;
} rl_row_norm;

/* The matrices are dense. If x is f32, y and dy may be f16 or bf16, which changes no other bit. */
typedef struct rl_row_norm_grad {
    rl_view dy, dx;           /* dx is like x. All that follow are optional. */
    rl_view gathered;         /* like x, if that has a compute dtype: it is added to dx */
    rl_view rounded_dx;       /* gets dx in dy's dtype */
    rl_view d_weight, d_bias; /* like the weight */
} rl_row_norm_grad;

/* out = dropout(softmax(scale * q k^T + bias)) v, for q [B, H, T, D], k [B, G, S, D],
 * v [B, G, S, E] and out [B, H, T, E]: of one floating-point dtype, with stride 1 along the last
 * axis, and no size 0. Head h uses the keys and values of group h / (H / G).
 *
 * Query t sees key s if t + first <= s <= t + last, and the mask there is true. One that sees no
 * key, or only scores of minus infinity, has output 0, max 0 and sum 1.
 *
 * Dropout keeps a weight, divided by 1 - dropout, if its element of a uniform f32 draw of
 * [B, H, T, S rounded up to a multiple of 4] is at least (float)dropout. */
typedef struct rl_attention {
    rl_view q, k, v, out;
    /* Optional, and [B, H, T, S] with any strides, 0 too: bool, and in the compute dtype. */
    rl_view mask, bias;
    /* Dense [B, H, T], in the compute dtype: a weight before dropout is exp(score - max) / sum. Any
     * pair with that property will do. */
    rl_view max, sum;
    double scale;
    int64_t first, last; /* from -T to S */
    double dropout;      /* below 1 */
    uint64_t seed, counter;
    /* If d_out is given, this is the backward pass: it reads all of the above, and writes the other
     * three. Each has its value's shape and dtype, and stride 1 along the last axis. */
    rl_view d_out, d_q, d_k, d_v;
} rl_attention;

enum { RL_INPUT_GATE, RL_FORGET_GATE, RL_CELL_GATE, RL_OUTPUT_GATE, RL_LSTM_GATES };

/* next_c = sigmoid(f) c + sigmoid(i) tanh(g) and next_h = sigmoid(o) tanh(next_c), for c [..., H]
 * and the gates z [..., 4 H], with H above 0. All are row-major, in one compute dtype. If d_z is
 * given, this is the backward pass, and next_h and next_c hold their own gradients. */
typedef struct rl_lstm_gates {
    rl_view z, c, next_h, next_c;
    rl_view d_z, d_c;
} rl_lstm_gates;

/* One parameter in an update. Its arrays are dense and in the same order. */
typedef struct rl_segment {
    int64_t count;
    reel_dtype dtype; /* of weight and grad; moments have its compute dtype */
    void *weight, *grad;
    void *moment[2]; /* SGD: the velocity or NULL, and NULL */
    int64_t *steps;  /* on the device: this parameter's updates so far */
    void *low_copy;  /* if not NULL, gets the new weight in `low_dtype` */
    reel_dtype low_dtype;
    double unscale; /* grad * unscale is the true gradient */
    double lr, weight_decay, momentum;
    /* For a bf16 weight that is rounded as in base/stochastic.h, at its new count of steps. */
    bool stochastic;
    int parameter;
    int64_t first; /* the place in the whole parameter of weight[0] */
} rl_segment;

/* The same rounding by itself, of a whole dense parameter from f32 to bf16. */
typedef struct rl_rounding {
    const void *from;
    void *to;
    int64_t count, step;
    int parameter;
} rl_rounding;

typedef enum rl_update_rule { RL_SGD, RL_ADAM, RL_ADAMW } rl_update_rule;

typedef struct rl_update {
    rl_update_rule rule;
    double beta2, eps, dampening;
    bool nesterov;
    double clip_norm, clip_value; /* infinite if unused */
    const double *total_squares;  /* on the device, from grad_squares; needed for clip_norm */
    int64_t *refusals;            /* on the device: counts the updates that a fault stopped */
} rl_update;

typedef struct rl_backend {
    /* NULL, with no error, if the device has no room. Aligned to 64 bytes or more. */
    void *(*allocate)(rl_device *device, size_t bytes);
    void (*release)(rl_device *device, void *memory, size_t bytes);
    /* The host memory is free for other use once these return. */
    void (*upload)(rl_device *device, void *to, const void *host, size_t bytes);
    void (*download)(rl_device *device, void *host, const void *from, size_t bytes);
    void (*synchronize)(rl_device *device);

    /* Runs a pointwise program. All views have one shape. An output may be exactly an input if
     * the program's last step is what writes it. */
    void (*map)(rl_device *device, const rl_program *program, const rl_view *in,
                const rl_view *out);
    /* `out` has x's rank, and size 1 along the axes to reduce. Sums are kept in at least the
     * compute dtype, and rounded once to out's. */
    void (*reduce)(rl_device *device, rl_reduce_op op, const rl_view *x, const rl_view *out);
    /* For each row of a [rows, C] matrix whose rows are dense: its maximum m and the sum of exp(x -
     * m), dense and in the compute dtype. */
    void (*softmax_stats)(rl_device *device, const rl_view *x, const rl_view *max,
                          const rl_view *sum);

    /* Running sums or products (RL_REDUCE_SUM or RL_REDUCE_PROD) along the middle axis of dense
     * [outer, length, inner] views of one compute dtype. They are kept in f64 or i64. */
    void (*scan)(rl_device *device, rl_reduce_op op, const rl_view *x, const rl_view *out);
    /* The places that would sort each row of a dense [rows, C] matrix of a compute dtype: the first
     * K of them, into dense i64 [rows, K]. NaN is the largest value, and equals keep their order.
     */
    void (*sort)(rl_device *device, const rl_view *x, bool descending, const rl_view *order);

    /* `index` (i64) and `values` have one shape. Each element of `values` pairs with that of
     * `table` at the same coordinates, but for the index along `axis`; one out of range is an
     * error. gather writes `values`; scatter_add adds them to `table`, in a fixed order,
     * and takes only the compute dtypes. */
    void (*gather)(rl_device *device, const rl_view *table, int axis, const rl_view *index,
                   const rl_view *values);
    void (*scatter_add)(rl_device *device, const rl_view *table, int axis, const rl_view *index,
                        const rl_view *values);

    /* Fills a dense view in memory order. */
    void (*random)(rl_device *device, rl_distribution distribution, uint64_t seed, uint64_t counter,
                   const rl_view *out);

    void (*matmul)(rl_device *device, const rl_matmul *matmul); /* no size is 0 */
    /* These two are for a device that `support` says has fp8. */
    void (*fp8_cast)(rl_device *device, const rl_fp8_cast *cast);
    void (*fp8_matmul)(rl_device *device, const rl_fp8_matmul *matmul); /* no size is 0 */
    void (*conv)(rl_device *device, const rl_conv *conv);
    void (*pool)(rl_device *device, const rl_pool *pool);
    void (*pool_grad)(rl_device *device, const rl_pool *pool); /* x's gradient from y's */

    /* A packed weight (packed.h) is u8 [n, blocks, bytes], whose rows are dense and begin at even
     * addresses. The matrix [n, k] is row-major and not empty. Only the CPU packs, and only f32 of
     * up to RL_LARGEST_PACKED. */
    void (*pack)(rl_device *device, const rl_view *matrix, const rl_view *packed);
    void (*unpack)(rl_device *device, const rl_view *packed, const rl_view *matrix);
    void (*packed_linear)(rl_device *device, const rl_packed_linear *linear);

    /* The mean and the biased variance of each column of x, which has at least one row. */
    void (*channel_moments)(rl_device *device, const rl_view *x, const rl_view *mean,
                            const rl_view *variance);
    void (*channel_norm)(rl_device *device, const rl_channel_norm *norm, const rl_view *y);
    /* Each column's sums of g and of g * (x - mean). */
    void (*channel_sums)(rl_device *device, const rl_channel_norm *norm, const rl_view *dy,
                         const rl_view *sum, const rl_view *centred_sum);
    /* dx = g * scale + (x - mean) * slope + offset. */
    void (*channel_norm_grad)(rl_device *device, const rl_channel_norm *norm, const rl_view *dy,
                              const rl_view *slope, const rl_view *offset, const rl_view *dx);

    /* The first writes y and the statistics, and the second reads those. x is not empty. */
    void (*row_norm)(rl_device *device, const rl_row_norm *norm, const rl_view *y);
    void (*row_norm_grad)(rl_device *device, const rl_row_norm *norm, const rl_row_norm_grad *grad);
    /* Returns false, with nothing written, if it has no fused kernel for this case. The caller then
     * works in blocks of queries, through the other entries. */
    bool (*attention)(rl_device *device, const rl_attention *attention);
    /* NULL for a device that leaves them to pointwise programs. */
    void (*lstm_gates)(rl_device *device, const rl_lstm_gates *gates);

    /* Writes count + 1 values to the device: each true gradient's sum of squares, then their total.
     */
    void (*grad_squares)(rl_device *device, const rl_segment *segments, int count, double *squares);
    /* Unscales, clips, updates and counts the step, for all segments or, on failure, for none. */
    void (*update)(rl_device *device, const rl_update *update, const rl_segment *segments,
                   int count);
    void (*round_stochastically)(rl_device *device, const rl_rounding *rounding);

    /* For a floating-point format, TF32 and fp8 among them. It does no work, and cannot fail. */
    reel_support (*support)(rl_device *device, reel_dtype format);

    /* Joins the other ranks' devices; NULL on failure. It is called even while an error stands, to
     * call link->share. The CPU has no such entry: dist/ uses MPI. */
    rl_transport *(*connect)(rl_device *device, const rl_link *link);
} rl_backend;

#endif
