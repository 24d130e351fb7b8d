/* The libraries under Reel, and their versions. */
#include "backend/survey.h"
#include "base/heap.h"
#include "dist/launcher.h"
#include "io/hdf5/version.h"

#include <cblas.h>
#include <jansson.h>
#include <jconfig.h>
#include <libdeflate.h>
#include <png.h>
#include <sleef.h>
#include <stdio.h>
#include <zip.h>
#include <zlib.h>

#if RL_HAS_ONEDNN
#include <dnnl.h>
#endif

#define SAY(text, ...) snprintf(text, sizeof(text), __VA_ARGS__)
/* For the few that cannot be asked at run time. */
#define FROM_HEADER " (when Reel was built)"

static void ask_openblas(reel_library *found) {
    static const char *const threading[] = {"serial", "pthreads", "OpenMP"};
    char number[32] = "";
    sscanf(openblas_get_config(), "OpenBLAS %31s", number);
    SAY(found->version, "%s (%s, %s)", number, openblas_get_corename(),
        threading[openblas_get_parallel() % RL_COUNT(threading)]);
}

static void ask_onednn(reel_library *found) {
#if RL_HAS_ONEDNN
    const dnnl_version_t *version = dnnl_version();
    SAY(found->version, "%d.%d.%d", version->major, version->minor, version->patch);
#else
    SAY(found->obstacle, "this build of Reel has no oneDNN");
#endif
}

static void ask_sleef(reel_library *found) {
    SAY(found->version, "%d.%d.%d" FROM_HEADER, SLEEF_VERSION_MAJOR, SLEEF_VERSION_MINOR,
        SLEEF_VERSION_PATCHLEVEL);
}

static void ask_hdf5(reel_library *found) {
    unsigned major = 0, minor = 0, patch = 0;
    rl_hdf5_version(&major, &minor, &patch);
    SAY(found->version, "%u.%u.%u", major, minor, patch);
}

static void ask_libjpeg(reel_library *found) {
#ifdef LIBJPEG_TURBO_VERSION_NUMBER
    enum { NUMBER = LIBJPEG_TURBO_VERSION_NUMBER };
    SAY(found->version, "turbo %d.%d.%d" FROM_HEADER, NUMBER / 1000000, NUMBER / 1000 % 1000,
        NUMBER % 1000);
#else
    SAY(found->version, "%d" FROM_HEADER, JPEG_LIB_VERSION);
#endif
}

static void ask_libdeflate(reel_library *found) {
    SAY(found->version, LIBDEFLATE_VERSION_STRING FROM_HEADER);
}
static void ask_zlib(reel_library *found) { SAY(found->version, "%s", zlibVersion()); }
static void ask_libzip(reel_library *found) { SAY(found->version, "%s", zip_libzip_version()); }
static void ask_libpng(reel_library *found) { SAY(found->version, "%s", png_get_libpng_ver(NULL)); }
static void ask_jansson(reel_library *found) { SAY(found->version, "%s", jansson_version_str()); }

static void ask_mpi(reel_library *found) {
    if (!rl_describe_mpi(found->obstacle, sizeof found->obstacle)) return;
    SAY(found->version, "%.127s", found->obstacle);
    *found->obstacle = '\0';
}

static void ask_cuda(rl_cuda_library which, reel_library *found) {
    const rl_cuda_survey *cuda = rl_survey_cuda(found->obstacle, sizeof found->obstacle);
    if (cuda) cuda->version(which, found);
}

static const struct {
    const char *name;
    void (*ask)(reel_library *found); /* NULL for those of the CUDA module */
    rl_cuda_library in_module;
} libraries[] = {
    {"OpenBLAS", ask_openblas},
    {"oneDNN", ask_onednn},
    {"SLEEF", ask_sleef},
    {"HDF5", ask_hdf5},
    {"zlib", ask_zlib},
    {"libdeflate", ask_libdeflate},
    {"libzip", ask_libzip},
    {"libpng", ask_libpng},
    {"libjpeg", ask_libjpeg},
    {"Jansson", ask_jansson},
    {"MPI", ask_mpi},
    {"CUDA driver", NULL, RL_CUDA_DRIVER},
    {"CUDA runtime", NULL, RL_CUDA_RUNTIME},
    {"cuBLASLt", NULL, RL_CUBLASLT},
    {"cuDNN", NULL, RL_CUDNN},
    {"NVRTC", NULL, RL_NVRTC},
    {"NCCL", NULL, RL_NCCL},
};

int reel_library_count(void) { return RL_COUNT(libraries); }

reel_library reel_library_at(int index) {
    reel_library found = {""};
    if (!RL_REQUIRE(index >= 0 && index < RL_COUNT(libraries), REEL_ERROR_ARGUMENT,
                    "there is no library %d among %d", index, RL_COUNT(libraries)))
        return found;
    found.name = libraries[index].name;
    if (libraries[index].ask)
        libraries[index].ask(&found);
    else
        ask_cuda(libraries[index].in_module, &found);
    return found;
}
