/* Writes a pointwise program as the source of a kernel named "map". */
#ifndef RL_BACKEND_CUDA_CODEGEN_H
#define RL_BACKEND_CUDA_CODEGEN_H

#include "backend/program.h"

/* How many neighbouring elements a thread takes: enough for 16-byte accesses. */
int rl_map_lanes(const rl_program *program);

/* What a kernel may take for granted, if `rank` is above 0: there are that many axes, and along the
 * innermost each operand is one value, or else dense with every group aligned. */
typedef struct rl_map_access {
    uint8_t rank;
    bool ragged;     /* a row's last group is short */
    uint16_t spread; /* a bit for each operand that is one value */
} rl_map_access;

/* Free the text afterwards. NULL on failure. Literals are numbered in the order of their steps. */
char *rl_map_source(const rl_program *program, rl_map_access access);

#endif
