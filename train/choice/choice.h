/* The parts of reel_choose: which devices will do, and which setting is the fastest. */
#ifndef RL_TRAIN_CHOICE_CHOICE_H
#define RL_TRAIN_CHOICE_CHOICE_H

#include "base/heap.h"

#include <reel/train/choice.h>

enum { RL_MOST_CANDIDATES = 16 };

typedef struct rl_candidates {
    reel_device devices[RL_MOST_CANDIDATES];
    reel_dtype precisions[RL_MOST_CANDIDATES];
    int device_count, precision_count;
} rl_candidates;

/* Adds the devices that the name allows, the best first, and at least one unless it fails. With
 * `every_kind` they are one GPU of each model, and the CPU. It is collective. */
void rl_find_devices(const char *name, size_t min_free_bytes, bool every_kind,
                     rl_candidates *found);

/* The problems are on the heap. */
typedef RL_LIST(reel_trial) rl_trials;

/* Times each pair that is supported, and returns the fastest. It is collective. */
reel_trial rl_find_fastest(const rl_candidates *candidates, const reel_choice_options *options,
                           rl_trials *trials);

#endif
