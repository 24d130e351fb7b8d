/* Which tensor of a file goes into which piece of an object's state. */
#ifndef RL_CHECKPOINT_WEIGHTS_MATCH_H
#define RL_CHECKPOINT_WEIGHTS_MATCH_H

#include "autograd/state.h"

#include <reel/files.h>
#include <reel/weights.h>

typedef struct rl_weight_pair {
    const char *stored; /* the archive's name for it */
    int target;         /* in the state; all the names of a tied weight have the first one's */
    bool transposed;
    bool is_plain; /* the file has a matrix, and the target is that matrix quantized */
} rl_weight_pair;

typedef RL_LIST(rl_weight_pair) rl_weight_pairs;

/* Fails, or under .strict = false logs, if names or shapes differ. It reads no values. `state` has
 * every name of a tied weight, and `path` is for messages. */
bool rl_match_weights(reel_archive archive, const char *path, const rl_state *state,
                      const reel_weights_options *options, rl_weight_pairs *pairs);

#endif
