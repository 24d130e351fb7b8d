/* A backend that is a module of its own, loaded on first use. It links none of the library, which
 * may be static or privately loaded, and is lent the few functions that have state. */
#ifndef RL_BACKEND_MODULE_H
#define RL_BACKEND_MODULE_H

#include "backend/device.h"

typedef struct rl_module_services {
    size_t backend_size, device_size; /* a module from another build is refused */
    bool (*ok)(void);
    void (*fail)(reel_status status, const char *format, ...) REEL_PRINTF(2, 3);
    void (*log)(reel_log_level level, const char *format, ...) REEL_PRINTF(2, 3);
    rl_block *(*take)(rl_device *device, size_t bytes);
    void (*give)(rl_block *block);
} rl_module_services;

/* The module's entry: an rl_open_device that is also given the services. */
typedef bool rl_module_entry(const rl_module_services *services, rl_device *device);
#define RL_MODULE_ENTRY "reel_module_open_device"

/* The path of a module in the library's own folder. */
void rl_path_beside_library(const char *name, char *path, size_t size);

/* Loads the CUDA module, and opens a GPU through it. */
bool rl_open_cuda_module(rl_device *device);
/* Whether the machine has an NVIDIA driver, so that its user would expect a GPU to be used. */
bool rl_expects_gpu(void);

#endif
