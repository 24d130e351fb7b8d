/* A device that is open: its backend and its memory. Devices live as long as the process. */
#ifndef RL_BACKEND_DEVICE_H
#define RL_BACKEND_DEVICE_H

#include "backend/allocator.h"
#include "backend/backend.h"
#include "backend/span.h"
#include "base/error.h"

#include <stdatomic.h>

struct rl_device {
    reel_device id;
    char name[16];
    rl_allocator allocator;
    /* Filled by the backend's rl_open_device. */
    const rl_backend *backend;
    const rl_stopwatch *stopwatch; /* NULL if its work is done when an entry returns */
    void *context;
    char description[512];
    reel_dtype best_precision;

    atomic_bool time_convolutions, fast_attention; /* reel_cuda_options */
    atomic_int faults;     /* how many that were found on the device were reported */
    int64_t attention_cap; /* on the bytes of fused attention that grow with queries times keys */
};

/* Prepares the device that `device->id` names. If that cannot be used it returns false and says
 * why in `description`, with no error: reel_best_device only asks. */
typedef bool (*rl_open_device)(rl_device *device);

/* For tests: replaces the way in which devices of one kind are opened. */
void rl_register_backend(reel_device_kind kind, rl_open_device open);

/* NULL, with an error, if the device cannot be used. */
rl_device *rl_device_for(reel_device id);
rl_device *rl_cpu(void);

/* Waits for every GPU in use, so that any fault found on one becomes this thread's error. */
void rl_report_faults(void);

/* Calls a backend entry, unless an error stands. */
#define RL_RUN(device, entry, ...)                       \
    do {                                                 \
        if (!reel_ok()) break;                           \
        rl_device *runs_on_ = (device);                  \
        RL_SPAN(RL_SPAN_KERNEL, #entry, runs_on_);       \
        runs_on_->backend->entry(runs_on_, __VA_ARGS__); \
    } while (0)

#endif
