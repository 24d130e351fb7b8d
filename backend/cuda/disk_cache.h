/* Compiled kernels on disk, shared by all processes of a user. The cache only ever saves time:
 * nothing here fails, and an entry that is damaged is as good as absent. */
#ifndef RL_BACKEND_CUDA_DISK_CACHE_H
#define RL_BACKEND_CUDA_DISK_CACHE_H

#include <stddef.h>

/* What was stored under exactly this key, to be freed; or NULL. */
void *rl_disk_cache_read(const char *key);
void rl_disk_cache_write(const char *key, const void *value, size_t size);

#endif
