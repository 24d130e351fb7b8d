/* Where the time, the arithmetic and the memory go. See docs/profiler.md. */
#ifndef REEL_PROFILE_H
#define REEL_PROFILE_H

#include <reel/api.h>

REEL_BEGIN_DECLS

/* The floating-point operations that this thread has run so far: subtract two readings. It is
 * always counted, costs nothing to speak of, and never waits for a device.
 *
 * A multiply-add in a product, a convolution or attention counts 2, in any precision, forward and
 * backward. Nothing else counts. Attention counts the keys within each query's window, so about
 * half if it is causal, and its backward twice its forward. */
REEL_API double reel_flops(void);

REEL_END_DECLS
#endif
