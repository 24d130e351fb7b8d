/* Frozen weights in int8 or int4, and products with them. reel/nn/quantized.h has the modules. */
#ifndef REEL_OPS_QUANTIZED_H
#define REEL_OPS_QUANTIZED_H

#include <reel/tensor.h>

REEL_BEGIN_DECLS

/* Packs a floating-point matrix [out, in] as REEL_I8 or REEL_I4, in blocks of 32 along `in` with an
 * f16 scale each. The result is u8 [out, ceil(in / 32), 34 or 18], on the weight's device. The host
 * does the rounding, so the bytes are the same everywhere. It fails if a weight is not finite, or
 * is beyond f16's range. */
REEL_API reel_tensor reel_quantize(reel_tensor weight, reel_dtype format);
/* The matrix [out, in] that `packed` stands for, in a floating-point dtype. */
REEL_API reel_tensor reel_dequantize(reel_tensor packed, int64_t in, reel_dtype dtype);

/* reel_linear with a packed weight, in x's dtype. x and the bias get gradients. It unpacks about
 * four million weights at a time, or for up to 8 rows of x none, and the tape keeps only `packed`.
 */
REEL_API reel_tensor reel_quantized_linear(reel_tensor x, reel_tensor packed, reel_tensor bias);

REEL_END_DECLS
#endif
