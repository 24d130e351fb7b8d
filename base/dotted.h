/* The paths of modules and tensors, such as "blocks.3.fc". */
#ifndef RL_BASE_DOTTED_H
#define RL_BASE_DOTTED_H

#include "base/heap.h"

/* The model's own path is empty. Release with free. */
static inline char *rl_path_below(const char *path, const char *name) {
    return rl_format("%s%s%s", path, *path ? "." : "", name);
}

#endif
