/* Reading the limit that the environment sets on a device's memory. */
#ifndef RL_BACKEND_MEMORY_LIMIT_H
#define RL_BACKEND_MEMORY_LIMIT_H

#include <stddef.h>

/* What a value of REEL_MEMORY_LIMIT, such as "8G" or "cuda=8G,cpu=512M", allows the device of this
 * name. SIZE_MAX if it is NULL or says nothing of the device; or, with an error, if it is bad. */
size_t rl_memory_limit_in(const char *setting, const char *device);

#endif
