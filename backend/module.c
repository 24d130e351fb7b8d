#include "backend/module.h"

#include "backend/survey.h"
#include "base/log.h"

#include <dlfcn.h>
#include <limits.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static const rl_module_services services = {
    sizeof(rl_backend), sizeof(rl_device), reel_ok, reel_fail, rl_log,
    rl_block_take,      rl_block_give};

static void *refuse(char *why, size_t size, const char *reason, const char *detail) {
    snprintf(why, size, "%s%s", reason, detail ? detail : "");
    return NULL;
}

/* NVIDIA's libraries take a noticeable time to load, so look for the driver before them. */
static bool has_driver(void) { return dlopen("libcuda.so.1", RTLD_LAZY) != NULL; }

void rl_path_beside_library(const char *name, char *path, size_t size) {
    Dl_info library = {0};
    const char *slash =
        dladdr(&services, &library) && library.dli_fname ? strrchr(library.dli_fname, '/') : NULL;
    snprintf(path, size, "%.*s%s", slash ? (int)(slash + 1 - library.dli_fname) : 0,
             slash ? library.dli_fname : "", name);
}

static void *find_in_cuda_module(const char *name, char *why, size_t size) {
    char beside[PATH_MAX];
    const char *path = secure_getenv("REEL_CUDA_MODULE");
    if (!path || !*path) {
        if (!RL_HAS_CUDA)
            return refuse(why, size,
                          "this build of Reel has no CUDA backend, because CMake found no CUDA "
                          "toolkit with cuDNN 9",
                          NULL);
        if (!has_driver())
            return refuse(why, size, "there is no NVIDIA driver: libcuda.so.1 cannot be loaded",
                          NULL);
        rl_path_beside_library("reel-cuda.so", beside, sizeof beside);
        path = beside;
    }
    void *module = dlopen(path, RTLD_NOW | RTLD_LOCAL);
    void *symbol = module ? dlsym(module, name) : NULL;
    if (!symbol)
        return refuse(
            why, size,
            "the CUDA module, or a CUDA library that it needs, cannot be loaded: ", dlerror());
    return symbol;
}

bool rl_open_cuda_module(rl_device *device) {
    void *symbol =
        find_in_cuda_module(RL_MODULE_ENTRY, device->description, sizeof device->description);
    if (!symbol) return false;
    rl_module_entry *entry;
    memcpy(&entry, &symbol, sizeof entry);
    return entry(&services, device);
}

const rl_cuda_survey *rl_survey_cuda(char *why, size_t size) {
    const rl_cuda_survey *survey = find_in_cuda_module(RL_SURVEY_ENTRY, why, size);
    if (!survey || survey->size == sizeof *survey) return survey;
    return refuse(why, size, "the CUDA module is from another build of Reel", NULL);
}

bool rl_expects_gpu(void) { return has_driver(); }
