/* What the ways to run a convolution share. */
#ifndef RL_BACKEND_CPU_CONV_H
#define RL_BACKEND_CPU_CONV_H

#include "backend/cpu/cpu.h"

/* Any convolution, as matrix products over patches of the input. */
void rl_conv_by_patches(rl_device *device, const rl_conv *conv);

/* Converts between two dense views that are in the same memory order. */
void rl_convert_all(const rl_view *to, const rl_view *from);

#endif
