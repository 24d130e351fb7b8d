/* Convolutions and products through oneDNN, in f32 or bf16. Each returns false if oneDNN has no
 * fast kernel for the job, and true once it has run or has failed with an error. */
#ifndef RL_BACKEND_CPU_ONEDNN_H
#define RL_BACKEND_CPU_ONEDNN_H

#include "backend/device.h"

#if RL_HAS_ONEDNN
bool rl_onednn_conv(rl_device *device, const rl_conv *conv);
bool rl_onednn_matmul(rl_device *device, const rl_matmul *matmul);
#else
#define rl_onednn_conv(device, conv) ((void)(device), false)
#define rl_onednn_matmul(device, matmul) ((void)(device), false)
#endif

#endif
