/* Looking through a tensor for NaN and infinity. */
#ifndef RL_AUTOGRAD_FINITE_H
#define RL_AUTOGRAD_FINITE_H

#include <reel/tensor.h>

/* Whether no element is NaN or infinite. So it is for NULL and for integers, and after an error. */
bool rl_all_finite(reel_tensor x);

#endif
