/* Facts about packed weights, for those who hold or load them. */
#ifndef RL_AUTOGRAD_OPS_TENSOR_QUANTIZED_H
#define RL_AUTOGRAD_OPS_TENSOR_QUANTIZED_H

#include <reel/ops/quantized.h>

/* Fails unless it is REEL_I8 or REEL_I4. */
bool rl_check_packed_format(reel_dtype format);
/* Which of the two a packed weight is. */
reel_dtype rl_packed_format(reel_tensor packed);
/* Fails, and calls the matrix `name`, unless reel_quantize can take its values. */
bool rl_check_quantizable(reel_tensor weight, const char *name);
/* reel_quantize, with a name for its messages. */
reel_tensor rl_quantize(reel_tensor weight, reel_dtype format, const char *name);

#endif
