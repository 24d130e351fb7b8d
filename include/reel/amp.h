/* The one configuration of the matrix units: formats, padding, master weights and the loss scale.
 */
#ifndef REEL_AMP_H
#define REEL_AMP_H

#include <reel/amp/policy.h>
#include <reel/autograd.h>
#include <reel/module.h>
#include <reel/optim.h>

REEL_BEGIN_DECLS

REEL_HANDLE(reel_amp);

typedef enum reel_scaling {
    REEL_SCALING_AUTO,   /* dynamic if .dtype or an override is f16, otherwise off */
    REEL_SCALING_OFF,    /* no scale, and no check for overflow */
    REEL_SCALING_STATIC, /* always init_scale; steps that overflow are skipped */
    REEL_SCALING_DYNAMIC,
} reel_scaling;

/* Of a product [m, k] x [k, n]. */
typedef struct reel_amp_tile {
    int32_t m, n, k;
} reel_amp_tile;

typedef struct reel_amp_options {
    size_t struct_size;
    /* False is plain fp32 arithmetic, whatever the rest says: no TF32, padding or loss scale, and
     * .model stays as it is. */
    bool enabled;
    /* The format of products. REEL_AUTO is the device's best, and REEL_F32 casts nothing.
     *   REEL_F16, REEL_BF16  inputs are cast, and the result has that dtype
     *   REEL_TF32            f32 tensors, rounded by a GPU's tensor cores
     *   REEL_F64             inputs are widened, and the result is rounded to f32
     *   REEL_F8_E4M3         linears with a weight of .model's; other products are bf16
     *   REEL_I8, REEL_I4     .model's frozen linears are quantized; products are f32 */
    reel_dtype dtype;
    /* For paths in .policy, fp8, quantizing and pure bf16. The last three change it, so make the
     * amp before the optimizer. It is not held. A module that is added later follows its caller. */
    reel_module model;
    reel_policy policy; /* may be NULL */
    /* Matrix products are padded with zeros to these multiples. 0 lets Reel choose; 1 pads nothing.
     */
    reel_amp_tile tile;
    int64_t min_size; /* a product whose m, n or k is below this stays in fp32 */
    /* False is pure bf16: .model's parameters become bf16, but for those of modules that .policy
     * gives another format, and every optimizer rounds their updates stochastically. */
    bool master_weights;
    bool autocast; /* false casts nothing, and leaves the loss scale, TF32 and the tile */

    reel_scaling scaling;
    double init_scale, growth_factor, backoff_factor;
    int64_t growth_interval; /* applied steps in a row before the scale grows */
    double min_scale;        /* an overflow at this scale is an error that names the parameter */
    int64_t max_skips;       /* so is one after this many skipped steps of an optimizer in a row */
} reel_amp_options;
#define REEL_AMP_DEFAULTS_()                                                                      \
    .enabled = true, .master_weights = true, .autocast = true, .init_scale = 65536,               \
    .growth_factor = 2, .backoff_factor = 0.5, .growth_interval = 2000, .min_scale = 1.0 / 16384, \
    .max_skips = 100,

/* A setting that the device or another setting rules out is an error that says why. The device is
 * that of .model's parameters, or else its buffers, or else the default one. A checkpoint keeps the
 * loss scale, fp8's scales and none of the options, so a run may resume under any that keep its
 * weights' dtypes. */
#define reel_amp_new(...) \
    REEL_CALL0_(reel_amp_new_with, reel_amp_options, REEL_AMP_DEFAULTS_, __VA_ARGS__)
REEL_API reel_amp reel_amp_new_with(const reel_amp_options *options);
REEL_API void reel_amp_defaults(reel_amp_options *options, size_t size);

/* Reads "auto", "fp32", "tf32", "fp16", "bf16", "fp8", "fp64", "int8" or "int4"; and unless
 * `master_weights` is NULL, "pure-bf16", the one name that sets it to false. */
REEL_API reel_dtype reel_parse_precision(const char *name, bool *master_weights);

REEL_API const char *reel_precision_name(reel_dtype dtype, bool master_weights);

/* Applies the configuration to ops until the current scope closes. NULL turns it off. */
REEL_API void reel_autocast(reel_amp amp);

/* reel_backward of the scaled loss. Each gradient remembers its scale. Here and in reel_amp_step, a
 * NULL `amp` gives the plain call. */
#define reel_amp_backward(...)                                                          \
    REEL_CALL2_(reel_amp_backward_with, reel_backward_options, REEL_BACKWARD_DEFAULTS_, \
                __VA_ARGS__, )
REEL_API reel_status reel_amp_backward_with(reel_amp amp, reel_tensor loss,
                                            const reel_backward_options *options);

/* reel_optim_step, skipped if a gradient overflowed; then adjusts the scale. Returns whether the
 * update was applied. Several optimizers may share one `amp`. */
REEL_API bool reel_amp_step(reel_amp amp, reel_optim optim);

/* Moves fp8's scales, to follow the model. The formats stay as they were chosen. */
REEL_API reel_status reel_amp_to_device(reel_amp amp, reel_device device);

REEL_API reel_dtype reel_amp_dtype(reel_amp amp);
REEL_API double reel_amp_scale(reel_amp amp);
REEL_API int64_t reel_amp_skipped(reel_amp amp); /* steps skipped so far */
/* A copy, f32 [3], of the scales by which the fp8 layer of this weight, such as
 * "blocks.0.fc.weight", multiplies its input, its weight and its incoming gradient before it rounds
 * them. reel_amp_step moves them. A tensor whose scale is 0 has no history yet, and is scaled by
 * its own values. */
REEL_API reel_tensor reel_amp_fp8_scales(reel_amp amp, const char *weight);

/* Which path each op took. reel_device_support says which ones a device has. */

typedef enum reel_path_reason {
    REEL_REASON_DTYPE,
    REEL_REASON_MODULE_OVERRIDE,
    REEL_REASON_OP_OVERRIDE,
    REEL_REASON_MIN_SIZE,
    REEL_REASON_CLASS, /* the op is one that autocast runs in f32 */
    REEL_REASON_DISABLED,
    REEL_REASON_INPUTS,      /* they are f64, or .autocast is false */
    REEL_REASON_DEVICE,      /* the op ran on another device than the amp's, which has no TF32 */
    REEL_REASON_NOT_A_LAYER, /* fp8, int8 and int4 are for a model's linear layers alone */
} reel_path_reason;

/* The strings are the amp's own, until it is traced anew or ends. */
typedef struct reel_op_path {
    const char *op;
    const char *module; /* its path in .model; "." for the model itself, and "" outside it */
    reel_dtype format;
    reel_path_reason reason;
    bool is_product, on_matrix_units, padded;
    int64_t m, n, k; /* of a product, before padding */
    int64_t calls;   /* that were the same in all of the above */
    int64_t reserved_[4];
} reel_op_path;

/* Forgets what was counted and starts to count, or stops. It counts the forward calls of every op
 * that has a cast class or an override. An op's gradient rule has the op's format. */
REEL_API void reel_amp_trace(reel_amp amp, bool enabled);
/* In the order of their first calls. */
REEL_API int reel_amp_path_count(reel_amp amp);
REEL_API reel_op_path reel_amp_path_at(reel_amp amp, int index);
/* How many of the calls were products in this format, or in any for REEL_AUTO. */
REEL_API int64_t reel_amp_products(reel_amp amp, reel_dtype format);
REEL_API reel_status reel_amp_print_paths(reel_amp amp, FILE *stream);

REEL_END_DECLS
#endif
