/* What an expression holds, and how a graph of them becomes one program. */
#ifndef RL_AUTOGRAD_FUSION_H
#define RL_AUTOGRAD_FUSION_H

#include "autograd/array.h"

/* An array, or a literal if the array has no storage. If that storage is pending, the array is the
 * whole of it, in the reader's shape: so its expression can take its place in a program. */
struct rl_operand {
    rl_array array;
    rl_number literal;
    rl_storage *reader;
    rl_operand *next, **link; /* in the storage's list of readers */
};

/* The size of a program. */
typedef struct rl_cost {
    int steps, inputs;
    size_t pinned; /* bytes that its inputs keep alive */
} rl_cost;

struct rl_expression {
    rl_opcode opcode;
    reel_dtype dtype;
    rl_layout layout;
    rl_cost cost; /* an upper bound */
    int operands;
    rl_origin origin;
    rl_operand operand[RL_MAX_OPERANDS];
};

/* The arrays in a plan hold no references. */
typedef struct rl_plan {
    rl_program program;
    rl_cost cost;
    bool overflows; /* too many steps or inputs: the program is of no use */
    rl_array in[RL_MAX_INPUTS];
    rl_array out[RL_MAX_OUTPUTS]; /* the root, with no storage, then what the tape has saved */
    rl_origin origins[RL_MAX_STEPS];
} rl_plan;

void rl_plan_program(const rl_expression *root, rl_plan *plan);

#endif
