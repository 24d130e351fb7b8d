/* Writes a pointwise program as the source of a kernel named "map". */
#ifndef RL_BACKEND_CUDA_CODEGEN_H
#define RL_BACKEND_CUDA_CODEGEN_H

#include "backend/program.h"

/* How many neighbouring elements a thread takes: enough for 16-byte accesses. */
int rl_map_lanes(const rl_program *program);

/* Free the text afterwards. NULL on failure. Literals are numbered in the order of their steps. */
char *rl_map_source(const rl_program *program);

#endif
