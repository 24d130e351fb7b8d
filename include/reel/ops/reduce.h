/* Reductions and scans. */
#ifndef REEL_OPS_REDUCE_H
#define REEL_OPS_REDUCE_H

#include <reel/tensor.h>

REEL_BEGIN_DECLS

/* Reductions over `axes`, or REEL_ALL_AXES. Sums and products of integers are i64. reel_max and
 * reel_min share the gradient among ties; reel_argmax and reel_argmin give the first, as i64. */
REEL_API reel_tensor reel_sum(reel_tensor x, reel_axes axes, bool keep_dims);
REEL_API reel_tensor reel_mean(reel_tensor x, reel_axes axes, bool keep_dims);
REEL_API reel_tensor reel_prod(reel_tensor x, reel_axes axes, bool keep_dims);
REEL_API reel_tensor reel_max(reel_tensor x, reel_axes axes, bool keep_dims);
REEL_API reel_tensor reel_min(reel_tensor x, reel_axes axes, bool keep_dims);
REEL_API reel_tensor reel_argmax(reel_tensor x, int axis, bool keep_dims);
REEL_API reel_tensor reel_argmin(reel_tensor x, int axis, bool keep_dims);
/* Of all elements, as a single value. */
REEL_API reel_tensor reel_sum_all(reel_tensor x);
REEL_API reel_tensor reel_mean_all(reel_tensor x);
/* Over any axes: the place among them, counted in row-major order. */
REEL_API reel_tensor reel_argmax_over(reel_tensor x, reel_axes axes, bool keep_dims);
REEL_API reel_tensor reel_argmin_over(reel_tensor x, reel_axes axes, bool keep_dims);
/* The extreme along one axis, and its place in `indices` unless that is NULL. The first of equals
 * takes all the gradient. */
REEL_API reel_tensor reel_max_along(reel_tensor x, int axis, bool keep_dims, reel_tensor *indices);
REEL_API reel_tensor reel_min_along(reel_tensor x, int axis, bool keep_dims, reel_tensor *indices);
/* Whether any element is not 0, and whether all are not, as bool. */
REEL_API reel_tensor reel_any(reel_tensor x, reel_axes axes, bool keep_dims);
REEL_API reel_tensor reel_all(reel_tensor x, reel_axes axes, bool keep_dims);

/* Running sums and products. Those of integers are i64. */
REEL_API reel_tensor reel_cumsum(reel_tensor x, int axis);
REEL_API reel_tensor reel_cumprod(reel_tensor x, int axis);

/* log(sum(exp(x))), without overflow. Integers give f32. */
REEL_API reel_tensor reel_logsumexp(reel_tensor x, reel_axes axes, bool keep_dims);
/* sum(|x|^p)^(1/p), as torch.linalg.vector_norm. p = 0 counts the elements that are not 0, and
 * INFINITY and -INFINITY give the largest and the smallest |x|. The gradient at 0 is 0. */
REEL_API reel_tensor reel_norm(reel_tensor x, reel_axes axes, double p, bool keep_dims);
/* The squared deviations' sum over (count - correction), and its root. PyTorch's default
 * correction is 1. */
REEL_API reel_tensor reel_var(reel_tensor x, reel_axes axes, double correction, bool keep_dims);
REEL_API reel_tensor reel_std(reel_tensor x, reel_axes axes, double correction, bool keep_dims);

typedef struct reel_normalize_options {
    size_t struct_size;
    double p, eps;
} reel_normalize_options;
#define REEL_NORMALIZE_DEFAULTS_() .p = 2, .eps = 1e-12,

/* x / max(norm of x along `axis`, eps). */
#define reel_normalize(...)                                                            \
    REEL_CALL2_(reel_normalize_with, reel_normalize_options, REEL_NORMALIZE_DEFAULTS_, \
                __VA_ARGS__, )
REEL_API reel_tensor reel_normalize_with(reel_tensor x, int axis,
                                         const reel_normalize_options *options);
REEL_API void reel_normalize_defaults(reel_normalize_options *options, size_t size);

REEL_END_DECLS
#endif
