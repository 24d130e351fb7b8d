/* Tensor operations. Broadcasting, type promotion and gradients are PyTorch's. Every result is a
 * new handle in the current scope. */
#ifndef REEL_OPS_H
#define REEL_OPS_H

#include <reel/tensor.h>

REEL_BEGIN_DECLS

/* Arithmetic. reel_div is true division: integers give f32. */
REEL_API reel_tensor reel_add(reel_tensor a, reel_tensor b);
REEL_API reel_tensor reel_sub(reel_tensor a, reel_tensor b);
REEL_API reel_tensor reel_mul(reel_tensor a, reel_tensor b);
REEL_API reel_tensor reel_div(reel_tensor a, reel_tensor b);
/* a * b + c, rounded once. */
REEL_API reel_tensor reel_fma(reel_tensor a, reel_tensor b, reel_tensor c);
REEL_API reel_tensor reel_maximum(reel_tensor a, reel_tensor b);
REEL_API reel_tensor reel_minimum(reel_tensor a, reel_tensor b);
REEL_API reel_tensor reel_neg(reel_tensor x);
REEL_API reel_tensor reel_abs(reel_tensor x);
REEL_API reel_tensor reel_square(reel_tensor x);

/* Functions of real numbers: integers give f32. */
REEL_API reel_tensor reel_pow(reel_tensor base, reel_tensor exponent);
REEL_API reel_tensor reel_sqrt(reel_tensor x);
REEL_API reel_tensor reel_rsqrt(reel_tensor x);
REEL_API reel_tensor reel_exp(reel_tensor x);
REEL_API reel_tensor reel_log(reel_tensor x);
REEL_API reel_tensor reel_log1p(reel_tensor x);
REEL_API reel_tensor reel_sin(reel_tensor x);
REEL_API reel_tensor reel_cos(reel_tensor x);
REEL_API reel_tensor reel_tanh(reel_tensor x);
REEL_API reel_tensor reel_erf(reel_tensor x);
REEL_API reel_tensor reel_floor(reel_tensor x); /* integers stay as they are */

/* Comparisons give bool. */
REEL_API reel_tensor reel_eq(reel_tensor a, reel_tensor b);
REEL_API reel_tensor reel_ne(reel_tensor a, reel_tensor b);
REEL_API reel_tensor reel_lt(reel_tensor a, reel_tensor b);
REEL_API reel_tensor reel_le(reel_tensor a, reel_tensor b);
REEL_API reel_tensor reel_gt(reel_tensor a, reel_tensor b);
REEL_API reel_tensor reel_ge(reel_tensor a, reel_tensor b);
/* `a` where the bool `condition` holds, `b` elsewhere. */
REEL_API reel_tensor reel_where(reel_tensor condition, reel_tensor a, reel_tensor b);

/* Conversions and copies. When nothing has to change, all but reel_clone share x's memory. */
REEL_API reel_tensor reel_cast(reel_tensor x, reel_dtype dtype);
REEL_API reel_tensor reel_to_device(reel_tensor x, reel_device device);
REEL_API reel_tensor reel_contiguous(reel_tensor x);
REEL_API reel_tensor reel_clone(reel_tensor x);

/* Views share x's memory. reel_reshape and reel_flatten copy when the strides allow no view. */
REEL_API reel_tensor reel_reshape(reel_tensor x, reel_shape shape); /* one size may be -1 */
REEL_API reel_tensor reel_flatten(reel_tensor x, int first_axis);   /* merges first_axis to last */
REEL_API reel_tensor reel_unsqueeze(reel_tensor x, int axis);
REEL_API reel_tensor reel_squeeze(reel_tensor x, int axis); /* if its size is 1 */
REEL_API reel_tensor reel_permute(reel_tensor x, reel_axes order);
REEL_API reel_tensor reel_transpose(reel_tensor x, int axis_a, int axis_b);
REEL_API reel_tensor reel_expand(reel_tensor x, reel_shape shape); /* -1 keeps a size */
/* Python's x[start:stop:step] along `axis`: bounds are clamped, and step is positive. */
REEL_API reel_tensor reel_slice(reel_tensor x, int axis, int64_t start, int64_t stop, int64_t step);
REEL_API reel_tensor reel_select(reel_tensor x, int axis, int64_t index); /* drops `axis` */

/* Reductions over `axes`, or REEL_ALL_AXES. Sums and products of integers are i64. reel_max and
 * reel_min share the gradient among ties; reel_argmax and reel_argmin give the first, as i64. */
REEL_API reel_tensor reel_sum(reel_tensor x, reel_axes axes, bool keep_dims);
REEL_API reel_tensor reel_mean(reel_tensor x, reel_axes axes, bool keep_dims);
REEL_API reel_tensor reel_prod(reel_tensor x, reel_axes axes, bool keep_dims);
REEL_API reel_tensor reel_max(reel_tensor x, reel_axes axes, bool keep_dims);
REEL_API reel_tensor reel_min(reel_tensor x, reel_axes axes, bool keep_dims);
REEL_API reel_tensor reel_argmax(reel_tensor x, int axis, bool keep_dims);
REEL_API reel_tensor reel_argmin(reel_tensor x, int axis, bool keep_dims);

/* Indexing along `axis` with i64 indices in [0, size); any other index is an error.
 *   gather:       out[i][j] = x[index[i][j]][j]           (for axis 0; `index` has x's rank)
 *   scatter_add:  out = x; out[index[i][j]][j] += source[i][j]
 *   index_select: out[i][j] = x[index[i]][j]              (`index` has rank 1) */
REEL_API reel_tensor reel_gather(reel_tensor x, int axis, reel_tensor index);
REEL_API reel_tensor reel_scatter_add(reel_tensor x, int axis, reel_tensor index,
                                      reel_tensor source);
REEL_API reel_tensor reel_index_select(reel_tensor x, int axis, reel_tensor index);

/* [..., m, k] times [..., k, n], of one floating-point dtype. Leading axes broadcast, and a
 * vector is a row on the left or a column on the right. f16 and bf16 accumulate in f32. */
REEL_API reel_tensor reel_matmul(reel_tensor a, reel_tensor b);

REEL_END_DECLS
#endif
