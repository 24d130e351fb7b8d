/* Facts about packed weights, for those who hold or load them. */
#ifndef RL_AUTOGRAD_OPS_TENSOR_QUANTISED_H
#define RL_AUTOGRAD_OPS_TENSOR_QUANTISED_H

#include <reel/ops/quantised.h>

/* Fails unless it is REEL_I8 or REEL_I4. */
bool rl_check_packed_format(reel_dtype format);
/* Which of the two a packed weight is. */
reel_dtype rl_packed_format(reel_tensor packed);
/* Fails, and calls the matrix `name`, unless reel_quantise can take its values. */
bool rl_check_quantisable(reel_tensor weight, const char *name);
/* reel_quantise, with a name for its messages. */
reel_tensor rl_quantise(reel_tensor weight, reel_dtype format, const char *name);

#endif
