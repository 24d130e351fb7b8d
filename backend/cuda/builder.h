/* Pointwise work of the backend's own, written as a program so that it needs no kernel of its own.
 */
#ifndef RL_BACKEND_CUDA_BUILDER_H
#define RL_BACKEND_CUDA_BUILDER_H

#include "backend/cuda/gpu.h"

/* Start from `{out}`. Each function adds a step in out's compute dtype, and returns its number. */
typedef struct rl_builder {
    const rl_view *out;
    rl_program program;
    rl_view in[RL_MAX_INPUTS];
} rl_builder;

/* The view is broadcast to out's shape. */
int rl_build_input(rl_builder *builder, const rl_view *view);
int rl_build_zero(rl_builder *builder);
/* Operands that the opcode does not take are -1. */
int rl_build(rl_builder *builder, rl_opcode opcode, int a, int b, int c);
/* Rounds this step's value into `out`, and launches. */
void rl_run_built(rl_gpu *gpu, rl_builder *builder, int result);

#endif
