#include "backend/device.h"

#include "backend/cpu/cpu.h"
#include "backend/memory_limit.h"
#include "backend/module.h"
#include "backend/survey.h"
#include "base/heap.h"
#include "base/log.h"
#include "base/options.h"
#include "base/place.h"

#include <ctype.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { KINDS = REEL_DEVICE_CUDA + 1, MAX_GPUS = 64, ATTENTION_CAP = 256 << 20 };

static pthread_mutex_t lock = PTHREAD_MUTEX_INITIALIZER;
static rl_open_device openers[KINDS] = {rl_cpu_open, rl_open_cuda_module};

static struct place {
    rl_device device;
    atomic_bool open;
} cpu, gpus[MAX_GPUS];

void rl_register_backend(reel_device_kind kind, rl_open_device open) {
    pthread_mutex_lock(&lock);
    openers[kind] = open;
    pthread_mutex_unlock(&lock);
}

static bool ensure_open(struct place *place, reel_device id) {
    if (place->open) return true;
    pthread_mutex_lock(&lock);
    if (!place->open) {
        rl_device *device = &place->device;
        device->id = id;
        device->attention_cap = ATTENTION_CAP;
        snprintf(device->name, sizeof device->name, place == &cpu ? "cpu" : "cuda:%d", id.index);
        rl_allocator_init(&device->allocator);
        bool opened = openers[id.kind](device);
        if (opened)
            device->allocator.limit = rl_memory_limit_in(getenv("REEL_MEMORY_LIMIT"), device->name);
        place->open = opened;
    }
    pthread_mutex_unlock(&lock);
    return place->open;
}

rl_device *rl_cpu(void) {
    ensure_open(&cpu, REEL_CPU);
    return &cpu.device;
}

rl_device *rl_device_for(reel_device id) {
    if (id.kind == REEL_DEVICE_CPU && id.index == 0) return rl_cpu();
    if (id.kind != REEL_DEVICE_CUDA || id.index < 0 || id.index >= MAX_GPUS) {
        reel_fail(REEL_ERROR_DEVICE, "there is no device of kind %d with index %d", (int)id.kind,
                  id.index);
        return NULL;
    }
    rl_device *device = &gpus[id.index].device;
    if (ensure_open(&gpus[id.index], id)) return device;
    reel_fail(REEL_ERROR_DEVICE, "cannot use %s: %s", device->name, device->description);
    return NULL;
}

rl_device *rl_device_if_open(reel_device id) {
    if (id.kind == REEL_DEVICE_CPU && id.index == 0) return rl_cpu();
    bool is_gpu = id.kind == REEL_DEVICE_CUDA && id.index >= 0 && id.index < MAX_GPUS;
    return is_gpu && gpus[id.index].open ? &gpus[id.index].device : NULL;
}

/* The local rank's, unless the launcher shows each task just one. */
static int own_gpu(void) {
    int index = RL_MIN(rl_this_process.local_rank, MAX_GPUS - 1);
    if (index == 0 || ensure_open(&gpus[index], REEL_CUDA(index))) return index;
    return ensure_open(&gpus[1], REEL_CUDA(1)) ? index : 0;
}

reel_device reel_best_device(void) {
    static atomic_bool warned;
    int index = own_gpu();
    if (ensure_open(&gpus[index], REEL_CUDA(index))) return REEL_CUDA(index);
    if (index > 0) {
        reel_fail(REEL_ERROR_DEVICE, "this host has more ranks than GPUs: %s",
                  gpus[index].device.description);
        return REEL_CPU;
    }
    if (rl_expects_gpu() && !atomic_exchange(&warned, true))
        rl_log(REEL_LOG_WARNING, "using the CPU: %s", gpus[0].device.description);
    return REEL_CPU;
}

/* N of "cuda:N", the rank's own for "cuda", and -1 for anything else. */
static int gpu_index(const char *name) {
    if (strcmp(name, "cuda") == 0) return own_gpu();
    if (strncmp(name, "cuda:", 5) != 0 || !isdigit((unsigned char)name[5])) return -1;
    char *end;
    long index = strtol(name + 5, &end, 10);
    return *end == '\0' && index < MAX_GPUS ? (int)index : -1;
}

reel_device reel_parse_device(const char *name) {
    if (!name) name = "";
    if (strcmp(name, "auto") == 0) return reel_best_device();
    if (strcmp(name, "cpu") == 0) return REEL_CPU;
    int index = gpu_index(name);
    if (index < 0)
        reel_fail(REEL_ERROR_DEVICE, "unknown device '%s': use auto, cpu, cuda or cuda:N", name);
    return index >= 0 && rl_device_for(REEL_CUDA(index)) ? REEL_CUDA(index) : REEL_CPU;
}

const char *reel_device_name(reel_device device) {
    const rl_device *found = rl_device_for(device);
    return found ? found->name : "";
}

const char *reel_device_description(reel_device device) {
    const rl_device *found = rl_device_for(device);
    return found ? found->description : "";
}

reel_dtype reel_best_precision(reel_device device) {
    const rl_device *found = rl_device_for(device);
    return found ? found->best_precision : REEL_F32;
}

reel_support reel_device_support(reel_device device, reel_dtype format) {
    rl_device *found = rl_device_for(device);
    if (!found) return (reel_support){REEL_UNSUPPORTED, "the device cannot be used"};
    if (format == REEL_I8 || format == REEL_I4)
        return (reel_support){REEL_EMULATED, "frozen weights, unpacked to the input's format"};
    if (reel_dtype_is_float(format) || format == REEL_TF32 || format == REEL_F8_E4M3 ||
        format == REEL_F8_E5M2)
        return found->backend->support(found, format);
    return (reel_support){REEL_UNSUPPORTED, "no product runs in it"};
}

reel_status reel_synchronize(reel_device device) {
    rl_device *found = rl_device_for(device);
    if (found) found->backend->synchronize(found);
    return reel_error_status();
}

void rl_report_faults(void) {
    for (int i = 0; i < MAX_GPUS && reel_ok(); i++)
        if (gpus[i].open) gpus[i].device.backend->synchronize(&gpus[i].device);
}

void reel_configure_cuda_with(reel_device device, const reel_cuda_options *options) {
    RL_READ_OPTIONS(reel_cuda_options, chosen, REEL_NO_DEFAULTS_, options);
    rl_device *found = rl_device_for(device);
    if (!found || !RL_REQUIRE(device.kind == REEL_DEVICE_CUDA, REEL_ERROR_DEVICE,
                              "reel_configure_cuda is for a GPU, not for %s", found->name))
        return;
    found->time_convolutions = chosen.time_convolutions;
    found->fast_attention = chosen.fast_attention;
}

RL_DEFINE_DEFAULTS(reel_cuda_defaults, reel_cuda_options, REEL_NO_DEFAULTS_)
