/* Running one cell along a batch of sequences. */
#ifndef RL_NN_UNROLL_H
#define RL_NN_UNROLL_H

#include "nn/cell.h"

/* Where the sequences of a batch have ended. */
typedef struct rl_sequence_ends {
    reel_tensor within; /* bool [T, N, 1]; NULL if all have the full length */
    int64_t shortest;
} rl_sequence_ends;

/* For x [T, N, size] and `lengths` [N], which may be NULL. */
rl_sequence_ends rl_sequence_ends_for(reel_tensor x, reel_tensor lengths);
/* `x` with zeros in the padding. It selects, where multiplying would let a NaN through. */
reel_tensor rl_without_padding(const rl_sequence_ends *ends, reel_tensor x);

/* Maps x [T, N, input_size] to h at every step, and advances `state` from first to last. */
reel_tensor rl_unroll(const rl_cell *cell, reel_tensor x, const rl_sequence_ends *ends,
                      bool reverse, reel_tensor *state);

#endif
