/* The module's way back into the library that loaded it. */
#ifndef RL_BACKEND_CUDA_SERVICES_H
#define RL_BACKEND_CUDA_SERVICES_H

#include "backend/module.h"

/* From here on the module's reel_fail, rl_block_take and the like reach the library's. */
void rl_use_services(const rl_module_services *services);

#endif
