/* The tape: recording operations, running them backward, and defining new ones. */
#ifndef REEL_AUTOGRAD_H
#define REEL_AUTOGRAD_H

#include <reel/params.h>
#include <reel/tensor.h>

REEL_BEGIN_DECLS

/* Turns recording off or on until the current scope closes. */
REEL_API void reel_no_grad(void);
REEL_API void reel_enable_grad(void);
REEL_API bool reel_is_grad_enabled(void);

/* Makes a floating-point tensor a leaf whose gradient is wanted, or no longer. Returns `x`. The
 * result of a recorded op is an error: reel_detach it first. */
REEL_API reel_tensor reel_set_requires_grad(reel_tensor x, bool required);
REEL_API bool reel_requires_grad(reel_tensor x);
/* A view of `x` that the tape does not follow. */
REEL_API reel_tensor reel_detach(reel_tensor x);

/* A copy of the gradient that a leaf has gathered, free of any loss scale; NULL if it has none. Any
 * other result of the tape is an error: use reel_on_grad or reel_gradient. */
REEL_API reel_tensor reel_grad(reel_tensor leaf);
/* Replaces it with a copy of one of the leaf's shape, converted and from any device. NULL clears
 * it. After reel_amp_backward it still needs reel_amp_step. */
REEL_API void reel_set_grad(reel_tensor leaf, reel_tensor gradient);

enum { REEL_UNCOUNTED = -1 };

typedef struct reel_backward_options {
    size_t struct_size;
    reel_tensor gradient; /* of the tensor's shape; may be NULL if it has one element */
    reel_params only;     /* if given, no other leaf's gradient is computed or changed */
    /* How many samples or tokens the loss is a mean over. The gradients of several calls then add
     * up to that of the mean over all of them, where uncounted calls add up to the sum. Beside
     * counted calls, an uncounted one counts as 1. */
    int64_t count;
    bool retain_graph; /* keep what the tape saved, so that backward can run again */
} reel_backward_options;
#define REEL_BACKWARD_DEFAULTS_() .count = REEL_UNCOUNTED,

/* Adds the gradient of `loss` to every leaf that it depends on, and frees the tape as it goes. It
 * is an error if `loss` requires no gradient, has several elements and no .gradient, or needs what
 * an earlier pass has freed or reel_assign has changed. After a failure, some leaves may hold part
 * of their gradient. */
#define reel_backward(...) \
    REEL_CALL1_(reel_backward_with, reel_backward_options, REEL_BACKWARD_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_status reel_backward_with(reel_tensor loss, const reel_backward_options *options);
REEL_API void reel_backward_defaults(reel_backward_options *options, size_t size);

typedef struct reel_gradients_options {
    size_t struct_size;
    reel_tensor gradient; /* of `y`, as in reel_backward */
    bool create_graph;    /* record the pass, so that the results have gradients of their own */
    bool retain_graph;    /* as in reel_backward; create_graph implies it */
    bool allow_unused;    /* an `x` that `y` does not depend on gives NULL, and not an error */
} reel_gradients_options;

/* The gradient of `y` with respect to each of `count` tensors, leaves or not, into `results`. What
 * the leaves have gathered stays as it is. reel_gradient is the same for one tensor. */
#define reel_gradients(...) \
    REEL_CALL4_(reel_gradients_with, reel_gradients_options, REEL_NO_DEFAULTS_, __VA_ARGS__, )
#define reel_gradient(...) \
    REEL_CALL2_(reel_gradient_with, reel_gradients_options, REEL_NO_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_status reel_gradients_with(reel_tensor y, const reel_tensor *x, int count,
                                         reel_tensor *results,
                                         const reel_gradients_options *options);
REEL_API reel_tensor reel_gradient_with(reel_tensor y, reel_tensor x,
                                        const reel_gradients_options *options);
REEL_API void reel_gradients_defaults(reel_gradients_options *options, size_t size);

/* Sees the gradient of `x` once per backward pass, complete and still multiplied by any loss
 * scale. It returns a gradient to use instead, or NULL. */
typedef reel_tensor (*reel_grad_hook)(void *context, reel_tensor gradient);
/* `x` must require a gradient, and `context` outlive the hook. Returns a positive number that names
 * the hook, or 0 on failure. */
REEL_API int64_t reel_on_grad(reel_tensor x, reel_grad_hook hook, void *context);
REEL_API void reel_remove_grad_hook(reel_tensor x, int64_t hook);

/* Defining an op. Reel's own ops are written in the same way. */

enum { REEL_OP_MAX_INPUTS = 8, REEL_OP_MAX_OUTPUTS = 8 };

/* Bits that name an op's inputs and outputs. */
#define REEL_IN(index) (1U << (index))
#define REEL_OUT(index) (1U << (16 + (index)))

/* What autocast does to an op's f32, f16 and bf16 inputs. */
typedef enum reel_cast_class {
    REEL_CAST_NONE, /* leaves them */
    REEL_CAST_LOW,  /* makes them f16 or bf16: matrix products */
    REEL_CAST_F32,  /* makes them f32: ops that need the range or the precision */
} reel_cast_class;

typedef struct reel_op_call {
    const void *attrs;
    int inputs, outputs;
    /* Forward reads `in` and fills `out`. Backward finds those that were saved; others are NULL. */
    const reel_tensor *in;
    reel_tensor *out;
    reel_object keep; /* forward may name an object here, which the tape holds for backward */

    /* For backward alone. It fills grad_in[i] wherever needs_grad[i]. The engine sums a gradient
     * over the axes along which its input was broadcast, and converts it to the input's dtype. */
    const reel_shape *in_shape;
    const bool *needs_grad;
    const reel_tensor *grad_out; /* zeros for an output that the loss does not depend on */
    reel_tensor *grad_in;
} reel_op_call;

/* Both rules run in a scope of their own, on the inputs' device, with recording and autocast off,
 * and report trouble with reel_fail. The definition must outlive every tape that uses it.
 *
 * Under .create_graph the gradient rule is recorded, so one that is made of ops has derivatives of
 * its own. One that reads values out, or treats a no_grad output as a constant, needs a twin. */
typedef struct reel_op {
    size_t struct_size; /* sizeof(reel_op) */
    const char *name;
    void (*forward)(reel_op_call *call);
    void (*backward)(reel_op_call *call); /* if NULL, asking for a gradient is an error */
    size_t attrs_size;                    /* the tape keeps a copy of this many bytes of `attrs` */
    reel_cast_class cast;
    uint32_t saves[16]; /* what each input's gradient needs; for a * b: REEL_IN(1), REEL_IN(0) */
    uint32_t optional;  /* the inputs that may be NULL */
    uint32_t no_grad;   /* the outputs that have no gradient */
    uint32_t uncast;    /* the inputs that autocast leaves as they are */
    void (*twin)(reel_op_call *call); /* `backward` as ops on what it saves, for .create_graph */
} reel_op;

/* Runs an op with one output, or with several, and records it. */
REEL_API reel_tensor reel_apply(const reel_op *op, const void *attrs, const reel_tensor *in,
                                int inputs);
REEL_API reel_status reel_apply_many(const reel_op *op, const void *attrs, const reel_tensor *in,
                                     int inputs, reel_tensor *out, int outputs);

typedef reel_tensor (*reel_tensor_function)(void *context, const reel_tensor *in);

typedef struct reel_check_gradients_options {
    size_t struct_size;
    double eps, atol, rtol;
    bool second_order; /* check the gradients' own gradients too */
} reel_check_gradients_options;
#define REEL_CHECK_GRADIENTS_DEFAULTS_() .eps = 1e-6, .atol = 1e-5, .rtol = 1e-3,

/* Compares the whole Jacobian of function(context, in) with central differences, for each input
 * that requires a gradient. Those, and the result, must be f64. A mismatch is an error that names
 * the elements. Every call of the function gets the same random numbers. */
#define reel_check_gradients(...)                                        \
    REEL_CALL4_(reel_check_gradients_with, reel_check_gradients_options, \
                REEL_CHECK_GRADIENTS_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_status reel_check_gradients_with(reel_tensor_function function, void *context,
                                               const reel_tensor *in, int count,
                                               const reel_check_gradients_options *options);
REEL_API void reel_check_gradients_defaults(reel_check_gradients_options *options, size_t size);

REEL_END_DECLS
#endif
