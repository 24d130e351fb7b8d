/* Exceptions to a reel_amp's .dtype, by op and by module. */
#ifndef REEL_AMP_POLICY_H
#define REEL_AMP_POLICY_H

#include <reel/autograd.h>
#include <stdio.h>

REEL_BEGIN_DECLS

/* A list of overrides. reel_amp_new copies its .policy, so later changes do not reach that amp.
 *
 * A module's format is that of the last override that covers it, or else .dtype. For each op:
 *   1. in a module that an override keeps in REEL_F32, every op widens its inputs to f32;
 *   2. otherwise an override of the op gives its format, whatever its class;
 *   3. otherwise a product below .min_size is f32;
 *   4. otherwise the op is cast by its class, with the module's format for products. */
REEL_HANDLE(reel_policy);

REEL_API reel_policy reel_policy_new(void);

/* Each of these three puts an override last, in place of any earlier one of that name. */

/* `pattern` is a path in the amp's .model, such as "blocks.3.attn", or a glob, such as "*.head", in
 * which `*` matches dots too. "." is the model itself. It covers the modules that it matches and
 * all below them. `dtype` is any that .dtype takes, but for REEL_AUTO. To match no module is an
 * error of reel_amp_new. */
REEL_API void reel_policy_set_module(reel_policy policy, const char *pattern, reel_dtype dtype);
/* `name` is one of Reel's ops, such as "linear", "matmul", "convolution", "attention" or "softmax".
 * `dtype` is REEL_F32, REEL_TF32, REEL_F16, REEL_BF16 or REEL_F64. */
REEL_API void reel_policy_set_op(reel_policy policy, const char *name, reel_dtype dtype);
/* The same for an op of your own, which is known by its name from here on. */
REEL_API void reel_policy_set_custom_op(reel_policy policy, const reel_op *op, reel_dtype dtype);

typedef enum reel_override_kind {
    REEL_OVERRIDE_MODULE,
    REEL_OVERRIDE_OP,
    REEL_OVERRIDE_CUSTOM_OP,
} reel_override_kind;

typedef struct reel_override {
    reel_override_kind kind;
    const char *name; /* the policy's own, until it changes or ends */
    reel_dtype dtype;
} reel_override;

REEL_API int reel_policy_count(reel_policy policy);
REEL_API reel_override reel_policy_at(reel_policy policy, int index);

/* The text has a line for each override, in order, and `#` begins a comment:
 *
 *     module blocks.3.attn fp32
 *     op softmax bf16
 *     custom my_op fp32
 *
 * Saving replaces the file atomically. A line that cannot be read is an error that names it. */
REEL_API reel_status reel_policy_print(reel_policy policy, FILE *stream);
REEL_API reel_status reel_policy_save(reel_policy policy, const char *path);
REEL_API reel_policy reel_policy_load(const char *path);

REEL_END_DECLS
#endif
