/* A device's model and memory. */
#include "backend/survey.h"
#include "base/heap.h"
#include "machine/host.h"

#include <stdio.h>

int reel_gpu_count(void) {
    const rl_cuda_survey *cuda = rl_survey_cuda(NULL, 0);
    return cuda ? cuda->count() : 0;
}

static void account_for_allocator(rl_allocator *allocator, reel_hardware *found) {
    pthread_mutex_lock(&allocator->lock);
    size_t allowed = allocator->limit - RL_MIN(allocator->live, allocator->limit);
    size_t reachable = RL_MIN(found->free_bytes + allocator->cached, found->total_bytes);
    pthread_mutex_unlock(&allocator->lock);
    found->free_bytes = RL_MIN(reachable, allowed);
}

reel_hardware reel_device_hardware(reel_device device) {
    reel_hardware found = {0};
    if (device.kind == REEL_DEVICE_CPU && device.index == 0) {
        found = rl_examine_host("");
    } else if (device.kind == REEL_DEVICE_CUDA && device.index >= 0) {
        const rl_cuda_survey *cuda = rl_survey_cuda(found.obstacle, sizeof found.obstacle);
        if (cuda) cuda->examine(device.index, &found);
    } else {
        snprintf(found.obstacle, sizeof found.obstacle,
                 "there is no device of kind %d with index %d", (int)device.kind, device.index);
    }
    rl_device *open = rl_device_if_open(device);
    if (open) account_for_allocator(&open->allocator, &found);
    return found;
}
