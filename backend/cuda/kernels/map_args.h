/* The arguments of every generated kernel. Sizes, strides and numbers are all here and none is in
 * the code, so one compiled kernel serves a program at any shape. */
#ifndef RL_BACKEND_CUDA_KERNELS_MAP_ARGS_H
#define RL_BACKEND_CUDA_KERNELS_MAP_ARGS_H

enum { RL_MAP_RANK = 8, RL_MAP_OPERANDS = 16, RL_MAP_LITERALS = 64 };

/* Axis 0 is the innermost. A thread takes a group of neighbours along it. */
typedef struct rl_map_args {
    long long groups, groups_per_row;
    int rank;
    long long dim[RL_MAP_RANK];
    void *data[RL_MAP_OPERANDS]; /* the inputs, then the outputs */
    long long stride[RL_MAP_OPERANDS][RL_MAP_RANK];
    union {
        float f32;
        double f64;
        int i32;
        long long i64;
    } literal[RL_MAP_LITERALS];
} rl_map_args;

#endif
