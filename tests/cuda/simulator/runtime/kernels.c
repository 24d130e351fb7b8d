/* Loading and launching kernels. A library is a shared object that the host's compiler made. */
#include "tests/cuda/simulator/device/grid.h"
#include "tests/cuda/simulator/device/memory.h"
#include "tests/cuda/simulator/nvrtc/compiler.h"
#include "tests/cuda/simulator/runtime/devices.h"
#include "tests/cuda/simulator/runtime/streams.h"

#include <dlfcn.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_ARGUMENT_BYTES = 4096 };
/* In the quick compiler's code, these take about as long as the checked compiler does. */
enum { THREADS_OF_QUICK_CODE = 400000 };
static const uint32_t FATBIN_MAGIC = 0xba55ed50;

/* Neither is ever freed, so that use after unloading is an error and not a wild read. */
struct CUlib_st {
    void *object; /* NULL once unloaded */
    sim_library_state *state;
    char *source; /* while the object is the quick compiler's */
    uint64_t threads_launched;
};

struct CUkern_st {
    cudaLibrary_t library;
    const void *found_in; /* the library's object when `code` was looked up */
    const sim_kernel *code;
    char name[96];
};

typedef struct launch {
    sim_grid grid;
    int device;
    _Alignas(16) char arguments[];
} launch;

static cudaError_t open_cubin(const char *cubin, cudaLibrary_t library) {
    int target = 0;
    const char *source = sim_cubin_source(cubin, &target);
    if (!source) return SIM_MISUSE(cudaErrorInvalidKernelImage, "the image is damaged");
    if (target / 10 != sim_setting.capability / 10 || target > sim_setting.capability)
        return SIM_MISUSE(cudaErrorNoKernelImageForDevice, "code for sm_%d does not run on sm_%d",
                          target, sim_setting.capability);
    library->object = sim_open_compiled(sim_first_compiler(), source);
    if (sim_first_compiler() == SIM_QUICK) library->source = sim_copy(source, strlen(source) + 1);
    return cudaSuccess;
}

cudaError_t cudaLibraryLoadData(cudaLibrary_t *library, const void *code,
                                enum cudaJitOption *jitOptions, void **jitOptionsValues,
                                unsigned int numJitOptions, enum cudaLibraryOption *libraryOptions,
                                void **libraryOptionValues, unsigned int numLibraryOptions) {
    SIM_RUNTIME_CALL(cudaErrorInvalidKernelImage);
    (void)jitOptions, (void)jitOptionsValues, (void)libraryOptions, (void)libraryOptionValues;
    if (!code || numJitOptions || numLibraryOptions)
        return SIM_MISUSE(cudaErrorInvalidValue, "a library needs code, and takes no options");
    struct CUlib_st loaded = {0};
    if (memcmp(code, &FATBIN_MAGIC, sizeof FATBIN_MAGIC) == 0) {
        if ((uintptr_t)code % 8)
            return SIM_MISUSE(cudaErrorInvalidKernelImage, "a fatbin must be aligned to 8 bytes");
        loaded.object = dlopen(SIM_OWN_KERNELS, RTLD_NOW);
    } else {
        cudaError_t error = open_cubin(code, &loaded);
        if (error) return error;
    }
    if (!loaded.object) return SIM_MISUSE(cudaErrorInvalidKernelImage, "loading: %s", dlerror());
    loaded.state = dlsym(loaded.object, "sim_library");
    *library = sim_copy(&loaded, sizeof loaded);
    return cudaSuccess;
}

static bool is_loaded(cudaLibrary_t library) {
    return (library && library->object) || SIM_REFUSE(false, "the library is not loaded");
}

cudaError_t cudaLibraryUnload(cudaLibrary_t library) {
    SIM_RUNTIME_CALL(cudaErrorUnknown);
    if (!is_loaded(library)) return sim_result(cudaErrorInvalidResourceHandle);
    sim_wait_for_all();
    dlclose(library->object);
    free(library->source);
    *library = (struct CUlib_st){0};
    return cudaSuccess;
}

cudaError_t cudaLibraryGetKernel(cudaKernel_t *pKernel, cudaLibrary_t library, const char *name) {
    SIM_RUNTIME_CALL(cudaErrorSymbolNotFound);
    if (!is_loaded(library)) return sim_result(cudaErrorInvalidResourceHandle);
    struct CUkern_st kernel = {library, library->object, dlsym(library->object, name)};
    if (!kernel.code) return SIM_MISUSE(cudaErrorSymbolNotFound, "there is no kernel %s", name);
    snprintf(kernel.name, sizeof kernel.name, "%s", name);
    *pKernel = sim_copy(&kernel, sizeof kernel);
    return cudaSuccess;
}

static size_t words_in(const launch *call) {
    return call->grid.kernel->argument_bytes / sizeof(void *);
}

/* Any word of the arguments may be a pointer. NULL unless this one is to the device's memory. */
static const sim_allocation *pointed_at(const launch *call, size_t index) {
    const void *word;
    memcpy(&word, call->arguments + index * sizeof word, sizeof word);
    const sim_allocation *allocation = word ? sim_allocation_at(word) : NULL;
    return allocation && allocation->device == call->device ? allocation : NULL;
}

static void check_margins(const launch *call) {
    for (size_t i = 0; i < words_in(call); i++) {
        const sim_allocation *allocation = pointed_at(call, i);
        if (allocation && !sim_margins_were_intact(allocation))
            sim_fault(cudaErrorIllegalAddress, "a write out of bounds of the %zu bytes at %p",
                      allocation->bytes, (void *)allocation->data);
    }
}

static int64_t bytes_in_reach(const launch *call) {
    const sim_allocation *seen[MAX_ARGUMENT_BYTES / sizeof(void *)];
    size_t count = 0, bytes = 0;
    for (size_t i = 0; i < words_in(call); i++) {
        size_t first = 0;
        seen[count] = pointed_at(call, i);
        while (seen[first] != seen[count]) first++;
        if (seen[count] && first == count) bytes += seen[count++]->bytes;
    }
    return (int64_t)bytes;
}

static void run_launch(const void *data) {
    const launch *call = data;
    sim_run_grid(&call->grid, call->arguments);
    check_margins(call);
}

static bool is_within(dim3 size, unsigned x, unsigned y, unsigned z) {
    return size.x && size.y && size.z && size.x <= x && size.y <= y && size.z <= z;
}

/* A library that runs much is compiled again. Its first object stays open for launches that wait.
 */
static void replace_busy_code(struct CUkern_st *kernel, uint64_t threads) {
    cudaLibrary_t library = kernel->library;
    library->threads_launched += threads;
    if (library->source && library->threads_launched > THREADS_OF_QUICK_CODE) {
        library->object = sim_open_compiled(SIM_CHECKED, library->source);
        if (!library->object) abort(); /* the compiler has said why */
        library->state = dlsym(library->object, "sim_library");
        free(library->source);
        library->source = NULL;
    }
    if (kernel->found_in != library->object) kernel->code = dlsym(library->object, kernel->name);
    kernel->found_in = library->object;
}

cudaError_t cudaLaunchKernel(const void *func, dim3 gridDim, dim3 blockDim, void **args,
                             size_t sharedMem, cudaStream_t stream) {
    SIM_RUNTIME_CALL(cudaErrorLaunchFailure);
    struct CUkern_st *kernel = (struct CUkern_st *)func;
    stream = sim_current_stream(stream);
    if (!stream || !is_loaded(kernel ? kernel->library : NULL))
        return sim_result(cudaErrorInvalidResourceHandle);
    if (!is_within(gridDim, INT32_MAX, 65535, 65535) || !is_within(blockDim, 1024, 1024, 64) ||
        blockDim.x * blockDim.y * blockDim.z > SIM_MAX_THREADS)
        return SIM_MISUSE(cudaErrorInvalidConfiguration,
                          "%s cannot run as %u x %u x %u blocks of %u x %u x %u threads",
                          kernel->name, gridDim.x, gridDim.y, gridDim.z, blockDim.x, blockDim.y,
                          blockDim.z);
    size_t bytes = kernel->code->argument_bytes;
    if (sharedMem || bytes > MAX_ARGUMENT_BYTES)
        return SIM_MISUSE(cudaErrorInvalidValue,
                          "%s has dynamic shared memory, or over 4 KiB of arguments", kernel->name);
    replace_busy_code(kernel, (uint64_t)gridDim.x * blockDim.x);
    launch *call = sim_new(sizeof *call + bytes);
    call->device = sim_current_device();
    call->grid = (sim_grid){kernel->code,
                            kernel->library->state,
                            {gridDim.x, gridDim.y, gridDim.z},
                            {blockDim.x, blockDim.y, blockDim.z}};
    memcpy(call->arguments, args[0], bytes);
    sim_counts.launches++;
    sim_counts.launch_bytes += bytes_in_reach(call);
    sim_enqueue(stream, (sim_job){kernel->name, run_launch, call});
    return sim_result(sim_standing_fault(sim_current_device()));
}
