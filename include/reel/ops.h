/* All tensor operations. Broadcasting, type promotion and gradients are PyTorch's. Every result is
 * a new handle in the current scope. */
#ifndef REEL_OPS_H
#define REEL_OPS_H

#include <reel/ops/activation.h>
#include <reel/ops/image.h>
#include <reel/ops/index.h>
#include <reel/ops/loss.h>
#include <reel/ops/norm.h>
#include <reel/ops/pointwise.h>
#include <reel/ops/product.h>
#include <reel/ops/quantized.h>
#include <reel/ops/reduce.h>
#include <reel/ops/sample.h>
#include <reel/ops/shape.h>
#include <reel/ops/stochastic.h>
#include <reel/ops/transformer.h>

#endif
