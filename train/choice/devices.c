/* Which devices a run may use, by its options and their free memory. */
#include "base/log.h"
#include "train/choice/choice.h"

#include <reel/dist.h>
#include <reel/machine.h>
#include <stdio.h>
#include <string.h>

typedef struct gpu {
    int index;
    reel_hardware hardware;
} gpu;

static double mebibytes(size_t bytes) { return (double)bytes / (1 << 20); }

static void add(rl_candidates *found, reel_device device) {
    if (reel_ok() && found->device_count < RL_MOST_CANDIDATES)
        found->devices[found->device_count++] = device;
}

static bool has_room(reel_device device, size_t min_free_bytes) {
    return min_free_bytes == 0 || reel_device_hardware(device).free_bytes >= min_free_bytes;
}

static void add_or_fail(rl_candidates *found, reel_device device, size_t min_free_bytes) {
    if (reel_ok() && !has_room(device, min_free_bytes))
        reel_fail(REEL_ERROR_MEMORY, "%s has %.1f MiB free, and the run asks for %.1f MiB",
                  reel_device_name(device), mebibytes(reel_device_hardware(device).free_bytes),
                  mebibytes(min_free_bytes));
    add(found, device);
}

static int freest_first(const void *a, const void *b) {
    const gpu *one = a, *other = b;
    if (one->hardware.free_bytes == other->hardware.free_bytes) return one->index - other->index;
    return one->hardware.free_bytes > other->hardware.free_bytes ? -1 : 1;
}

/* One that is in another process's exclusive use looks free. Its error has been logged. */
static bool opens(reel_device device) {
    reel_device_name(device);
    bool opened = reel_ok();
    reel_clear_error();
    return opened;
}

static bool has_model(const rl_candidates *found, const gpu *gpus, const gpu *wanted) {
    for (const gpu *earlier = gpus; earlier < wanted; earlier++)
        for (int i = 0; i < found->device_count; i++)
            if (found->devices[i].index == earlier->index &&
                strcmp(earlier->hardware.model, wanted->hardware.model) == 0)
                return true;
    return false;
}

/* Returns the GPU with the most free memory, even if it will not do. */
static gpu add_freest_gpus(size_t min_free_bytes, bool every_kind, rl_candidates *found) {
    int count = reel_gpu_count();
    gpu *gpus = count > 0 ? rl_calloc((size_t)count, sizeof *gpus) : NULL;
    if (!gpus) return (gpu){0, {.obstacle = "there is none"}};
    for (int i = 0; i < count; i++) gpus[i] = (gpu){i, reel_device_hardware(REEL_CUDA(i))};
    qsort(gpus, (size_t)count, sizeof *gpus, freest_first);
    for (const gpu *each = gpus; each < gpus + count && (every_kind || !found->device_count);
         each++)
        if (!*each->hardware.obstacle && each->hardware.free_bytes >= min_free_bytes &&
            !has_model(found, gpus, each) && opens(REEL_CUDA(each->index)))
            add(found, REEL_CUDA(each->index));
    gpu freest = gpus[0];
    free(gpus);
    return freest;
}

static void add_gpus_alone(size_t min_free_bytes, bool every_kind, bool needed,
                           rl_candidates *found) {
    gpu freest = add_freest_gpus(min_free_bytes, every_kind, found);
    if (found->device_count > 0) return;
    bool is_short = !*freest.hardware.obstacle && freest.hardware.free_bytes < min_free_bytes;
    char why[128];
    snprintf(why, sizeof why, "no GPU has %.1f MiB free: the most is %.1f MiB, on cuda:%d",
             mebibytes(min_free_bytes), mebibytes(freest.hardware.free_bytes), freest.index);
    if (is_short && needed)
        reel_fail(REEL_ERROR_MEMORY, "%s", why);
    else if (is_short)
        rl_log(REEL_LOG_WARNING, "using the CPU: %s", why);
    else if (needed)
        add_or_fail(found, reel_parse_device("cuda"), min_free_bytes);
    else
        reel_best_device(); /* for its warning, on a machine whose user would expect a GPU */
}

/* Gradients cannot travel between a GPU and a CPU, so it is all ranks or none. */
static void add_own_gpu(size_t min_free_bytes, bool needed, rl_candidates *found) {
    if (needed) {
        add_or_fail(found, reel_parse_device("cuda"), min_free_bytes);
        return;
    }
    reel_device own = reel_best_device();
    bool is_gpu = own.kind == REEL_DEVICE_CUDA;
    if (!reel_any_rank(!is_gpu || !has_room(own, min_free_bytes)))
        add(found, own);
    else if (reel_any_rank(is_gpu))
        rl_log(REEL_LOG_WARNING, "using the CPU: not every rank has a GPU with %.1f MiB free",
               mebibytes(min_free_bytes));
}

void rl_find_devices(const char *name, size_t min_free_bytes, bool every_kind,
                     rl_candidates *found) {
    bool needs_gpu = strcmp(name, "cuda") == 0;
    if (!needs_gpu && strcmp(name, "auto") != 0) {
        add_or_fail(found, reel_parse_device(name), min_free_bytes);
        return;
    }
    if (reel_world_size() > 1)
        add_own_gpu(min_free_bytes, needs_gpu, found);
    else if (reel_ok())
        add_gpus_alone(min_free_bytes, every_kind, needs_gpu, found);
    if (needs_gpu) return;
    if (found->device_count == 0)
        add_or_fail(found, REEL_CPU, min_free_bytes);
    else if (every_kind && !reel_any_rank(!has_room(REEL_CPU, min_free_bytes)))
        add(found, REEL_CPU);
}
