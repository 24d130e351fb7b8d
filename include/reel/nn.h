/* Ready-made layers, with PyTorch's parameter names, defaults and initial distributions. They are
 * f32, on the default device. reel/ops.h gives the shapes that they take. */
#ifndef REEL_NN_H
#define REEL_NN_H

#include <reel/nn/activation.h>
#include <reel/nn/basic.h>
#include <reel/nn/image.h>
#include <reel/nn/init.h>
#include <reel/nn/lora.h>
#include <reel/nn/norm.h>
#include <reel/nn/quantized.h>
#include <reel/nn/recurrent.h>
#include <reel/nn/regularize.h>
#include <reel/nn/summary.h>
#include <reel/nn/transformer.h>
#include <reel/ops.h>

#endif
