/* Rows for the functions of tensors. */
#include "tests/api/random_calls/table.h"

#define INDICES any_indices(usual_rank())
#define CLASSES any_indices(1)
#define FEW_TENSORS ((reel_tensor[]){T, T, T}), any_count(3)

CALLS(1, (T), zeros_like, ones_like, contiguous, clone, relu, relu6, squared_relu, selu, sigmoid);
CALLS(1, (T), log_sigmoid, hardsigmoid, softsign, silu, hardswish, mish, gelu, gelu_tanh, neg, abs);
CALLS(1, (T), sign, square, floor, ceil, round, trunc, frac, reciprocal, sqrt, rsqrt, exp, exp2);
CALLS(1, (T), expm1, log, log2, log10, log1p, logit, sin, cos, tan, asin, acos, atan, sinh, cosh);
CALLS(1, (T), tanh, asinh, acosh, atanh, erf, erfc, erfinv, lgamma, digamma, isnan, isinf);
CALLS(1, (T), isfinite, logical_not, sum_all, mean_all, rand_like, randn_like, bernoulli);
CALLS(1, (T, T), add, sub, mul, div, pow, floor_divide, remainder, fmod, hypot, copysign, xlogy);
CALLS(1, (T, T), logaddexp, atan2, eq, ne, lt, le, gt, ge, logical_and, logical_or, logical_xor);
CALLS(1, (T, T), maximum, minimum, matmul, outer);
CALLS(1, (T, T, T), fma, lerp);
CALLS(1, (T, RANK(1)), prelu);
CALLS(1, (any_mask(), T, T), where);
CALLS(1, (T, any_mask()), masked_select);
CALLS(1, (T, any_mask(), REAL), masked_fill);
CALLS(1, (T, REAL), full_like, leaky_relu, elu, celu, scale_gradient, drop_path, init_constant);
CALLS(1, (T, REAL), dropout, dropout1d, dropout2d);
CALLS(1, (RANK(5), REAL), dropout3d);
CALLS(1, (T, REAL, REAL), hardtanh, threshold, clamp, init_uniform, init_normal);
CALL_WITH(1, softplus, (T), beta, threshold);
CALL_WITH(1, nan_to_num, (T), nan, posinf, neginf);
CALL_WITH(1, isclose, (T, T), rtol, atol, equal_nan);
CALLS_WITH(1, isclose, (T, T), allclose);

CALLS(1, (T, AXES, FLAG), sum, mean, prod, max, min, argmax_over, argmin_over, any, all, logsumexp);
CALLS(1, (T, AXES, REAL, FLAG), norm, var, std);
CALLS(1, (T, AXIS), softmax, log_softmax, glu, geglu, swiglu, reglu, bilinear_glu, cumsum, cumprod);
CALLS(1, (T, AXIS, FLAG), argsort, argmax, argmin);
CALLS(1, (T, AXIS, FLAG, MAYBE(&(reel_tensor){0})), sort, max_along, min_along);
CALLS(1, (T, AXIS, INTEGER, FLAG, MAYBE(&(reel_tensor){0})), topk);
CALLS(1, (T, INTEGER, FLAG), multinomial);
CALL_WITH(1, normalize, (T, AXIS), p, eps);
CALL_WITH(1, gumbel_softmax, (T, AXIS), tau, hard, noise);
CALL_WITH(1, cosine_similarity, (T, T, AXIS), eps);

CALLS(3, (T, DTYPE), cast);
CALLS(1, (T, DEVICE), to_device);
CALLS(3, (T, SHAPE), reshape, expand, repeat);
CALLS(2, (T, AXES), permute, flip);
CALLS(2, (T, AXIS), flatten, unsqueeze, squeeze);
CALLS(2, (T, AXIS, AXIS), transpose);
CALLS(2, (T, AXIS, AXIS, INTEGER), diagonal);
CALLS(2, (T, AXIS, INTEGER), select, roll, repeat_interleave);
CALLS(3, (T, AXIS, INTEGER, SIZE, INTEGER), slice);
CALLS(1, (T, INTEGER), tril, triu);
CALLS(2, (FEW_TENSORS, AXIS), cat, stack);
CALLS(1, (T, AXIS, any_count(4), (reel_tensor[4]){0}), chunk, unbind);
CALLS(1, (T, AXIS, (int64_t[]){SIZE, INTEGER}, any_count(2), (reel_tensor[2]){0}), split);
CALLS(1, (T, AXIS, INDICES), gather);
CALLS(1, (T, AXIS, INDICES, T), scatter, scatter_add);
CALLS(1, (T, AXIS, CLASSES), index_select);
CALLS(1, (T, AXIS, CLASSES, T), index_add);
CALLS(1, (INDICES, SIZE), one_hot);
#define AMOUNTS ((reel_pad_amounts){one_in(2) ? 2 : 2 + INT % 99, {INTEGER, INTEGER, INTEGER}})
CALL_WITH(3, pad, (T, AMOUNTS), mode, value);
#define EQUATION                                                                                  \
    (is_wild() ? NAME                                                                             \
               : ONE_OF(const char *, "ij,jk->ik", "ii", "...i,...i", "i,i,i->", "ij->jj", "...", \
                        "i...j->...", "ij,,", "->", "a.b", "abcdefghi"))
CALLS(3, (EQUATION, FEW_TENSORS), einsum_of);

CALLS(2, (T, RANK(2), MAYBE(RANK(1))), linear, linear_relu);
#define FORMAT (is_wild() ? DTYPE : ONE_OF(reel_dtype, REEL_I8, REEL_I4))
CALLS(1, (RANK(2), FORMAT), quantize);
CALLS(1, (is_wild() ? T : reel_quantize(RANK(2), FORMAT), SIZE, DTYPE), dequantize);
CALLS(1, (T, is_wild() ? T : reel_quantize(RANK(2), FORMAT), MAYBE(RANK(1))), quantized_linear);
CALL_WITH(2, embedding, (INDICES, RANK(2)), padding_idx);
CALL_WITH(4, attention, (RANK(4), RANK(4), RANK(4)), mask, bias, scale, dropout, query_offset,
          window, causal);
CALL_WITH(2, rope, (T), base, offset, features, positions, frequencies, interleaved);
CALL_WITH(2, layer_norm, (T, SHAPE), weight, bias, eps);
CALL_WITH(2, rms_norm, (T, SHAPE), weight, eps);
CALLS(1, (RANK(3), RANK(2), RANK(2), REAL), adaptive_layer_norm);
CALL_WITH(2, group_norm, (T, INTEGER), weight, bias, eps);
CALL_WITH(3, batch_norm, (T), weight, bias, running_mean, running_var, momentum, eps, training,
          relu, synchronized);
CALL_WITH(2, instance_norm, (T), weight, bias, running_mean, running_var, momentum, eps,
          use_input_stats);

#define WINDOW stride, padding, dilation, strides, paddings, dilations
OPTIONS(conv, WINDOW, groups, padding_mode);
OPTIONS(conv_transpose, WINDOW, groups, output_padding, output_paddings);
OPTIONS(pool, WINDOW, kernel_shape, ceil_mode, count_include_pad, divisor_override);
CALLS_WITH(2, conv, (RANK(3), RANK(3), MAYBE(RANK(1))), conv1d);
CALLS_WITH(2, conv, (RANK(4), RANK(4), MAYBE(RANK(1))), conv2d);
CALLS_WITH(1, conv, (RANK(5), RANK(5), MAYBE(RANK(1))), conv3d);
CALLS_WITH(2, conv_transpose, (RANK(3), RANK(3), MAYBE(RANK(1))), conv_transpose1d);
CALLS_WITH(2, conv_transpose, (RANK(4), RANK(4), MAYBE(RANK(1))), conv_transpose2d);
CALLS_WITH(1, conv_transpose, (RANK(5), RANK(5), MAYBE(RANK(1))), conv_transpose3d);
CALLS_WITH(2, pool, (RANK(3), INTEGER), max_pool1d, avg_pool1d);
CALLS_WITH(2, pool, (RANK(4), INTEGER), max_pool2d, avg_pool2d);
CALLS_WITH(1, pool, (RANK(5), INTEGER), max_pool3d, avg_pool3d);
CALLS(1, (RANK(3), INTEGER), adaptive_max_pool1d, adaptive_avg_pool1d);
CALLS(1, (RANK(4), INTEGER, INTEGER), adaptive_max_pool2d, adaptive_avg_pool2d, center_crop);
CALLS(1, (RANK(5), INTEGER, INTEGER, INTEGER), adaptive_max_pool3d, adaptive_avg_pool3d);
CALLS(1, (RANK(4), INTEGER), pixel_shuffle, pixel_unshuffle);
CALL_WITH(4, interpolate, (RANK(3 + below(3))), output_size, scale_factor, scale_factors[0], mode,
          align_corners, recompute_scale_factor);
CALL(1, nn_upsample) { NOTE(reel_nn_upsample_with(VARIED(interpolate))); }
CALL(1, nn_softplus) { NOTE(reel_nn_softplus_with(VARIED(softplus))); }
CALLS_WITH(1, pool, (INTEGER), nn_max_pool1d, nn_max_pool2d, nn_max_pool3d);
CALLS_WITH(1, pool, (INTEGER), nn_avg_pool1d, nn_avg_pool2d, nn_avg_pool3d);

#define PER_CHANNEL ((reel_per_channel){one_in(2) ? 1 : INT, {REAL, REAL}})
CALLS(1, (RANK(3), PER_CHANNEL, PER_CHANNEL), normalize_image);
CALLS(1, (T, AXIS, REAL), random_flip);
CALL_WITH(1, resize, (RANK(3), INTEGER, INTEGER), filter);
CALLS_WITH(1, resize, (RANK(3), INTEGER), resize_shorter);
CALL_WITH(1, random_crop, (RANK(3), INTEGER, INTEGER), padding, mode, value);
CALL_WITH(1, random_resized_crop, (RANK(3), INTEGER, INTEGER), min_area, max_area, min_ratio,
          max_ratio, filter);
OPTIONS(prepare, augment, filter, crop_fraction, min_area, padding, flip, mean.count, std.count);
CALLS_WITH(1, prepare, (reel_cast(RANK(3), REEL_U8), INTEGER), prepare_image);
CALLS_WITH(1, prepare, (A(dataset), INTEGER), dataset_prepare_images);

OPTIONS(init_xavier, gain);
OPTIONS(init_kaiming, a, mode, nonlinearity);
CALLS_WITH(1, init_xavier, (T), init_xavier_uniform, init_xavier_normal);
CALLS_WITH(1, init_kaiming, (T), init_kaiming_uniform, init_kaiming_normal);
CALL_WITH(1, init_trunc_normal, (T), mean, std, a, b);
CALL_WITH(1, init_orthogonal, (T), gain);
CALLS(1, (ENUM, REAL), init_gain);
