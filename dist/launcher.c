#include "dist/launcher.h"

#include "backend/module.h"
#include "dist/deadline.h"

#include <dlfcn.h>
#include <limits.h>
#include <string.h>

typedef struct launcher {
    const char *variable;
    long tasks;
} launcher;

/* mpirun inside a Slurm job sets two of these, and its own comes first. SLURM_NTASKS is not among
 * them, since a batch script has it even where it runs a program alone. */
static launcher find_launcher(void) {
    static const char *const variables[] = {"OMPI_COMM_WORLD_SIZE", "PMI_SIZE",
                                            "SLURM_STEP_NUM_TASKS", "WORLD_SIZE"};
    for (int i = 0; i < RL_COUNT(variables); i++) {
        const char *value = getenv(variables[i]);
        if (value && *value) return (launcher){variables[i], strtol(value, NULL, 10)};
    }
    return (launcher){NULL, 1};
}

long rl_launched_tasks(void) { return find_launcher().tasks; }

static bool refuse(launcher found, const char *reason, const char *detail) {
    if (found.tasks > 1)
        reel_fail(REEL_ERROR_RANKS,
                  "the launcher started %ld tasks (%s), but %s%s. Unconnected, each would train "
                  "alone and write the same files",
                  found.tasks, found.variable, reason, detail);
    else
        reel_fail(REEL_ERROR_RANKS, "%s%s", reason, detail);
    return false;
}

/* Without one of these, MPI would end the process, or make each task a world of its own. */
static bool can_rendezvous(void) {
    return getenv("PMIX_RANK") || getenv("PMI_RANK") || getenv("OMPI_COMM_WORLD_RANK");
}

static void *find_in_module(const char *name, char *why, size_t size) {
    char beside[PATH_MAX];
    const char *path = secure_getenv("REEL_MPI_MODULE");
    if (!path || !*path) {
        if (!RL_HAS_MPI) {
            snprintf(why, size,
                     "this build of Reel has no MPI, because CMake found none or REEL_MPI is off");
            return NULL;
        }
        rl_path_beside_library("reel-mpi.so", beside, sizeof beside);
        path = beside;
    }
    /* Global, because MPI's own plug-ins look for its symbols. */
    void *module = dlopen(path, RTLD_NOW | RTLD_GLOBAL);
    void *symbol = module ? dlsym(module, name) : NULL;
    if (!symbol) snprintf(why, size, "Reel's MPI module cannot be loaded: %s", dlerror());
    return symbol;
}

bool rl_describe_mpi(char *text, size_t size) {
    void *symbol = find_in_module(RL_MPI_VERSION, text, size);
    rl_mpi_version *version;
    memcpy(&version, &symbol, sizeof version);
    if (version) version(text, size);
    return version != NULL;
}

static rl_mpi_entry *load_module(launcher found) {
    char why[PATH_MAX];
    void *symbol = find_in_module(RL_MPI_ENTRY, why, sizeof why);
    if (!symbol) refuse(found, why, "");
    rl_mpi_entry *entry;
    memcpy(&entry, &symbol, sizeof entry);
    return entry;
}

bool rl_open_mpi(rl_world *world, const void *communicator) {
    static const char advice[] =
        ": use the mpirun of the MPI that Reel was built with, or srun --mpi=pmix";
    launcher found = find_launcher();
    if (!communicator && found.tasks <= 1) return false;
    rl_mpi_entry *open_module = load_module(found);
    if (!open_module) return false;
    if (!communicator && !can_rendezvous())
        return refuse(found, "it gives MPI no way to connect them", advice);
    rl_alarm alarm;
    rl_set_alarm(&alarm, world, "starting MPI");
    bool opened = open_module(&world->mpi, sizeof world->mpi, communicator, reel_fail);
    rl_clear_alarm(&alarm);
    if (!opened || communicator || world->mpi.size == found.tasks) return opened;
    char reason[64];
    snprintf(reason, sizeof reason, "MPI connects %d", world->mpi.size);
    return refuse(found, reason, advice);
}
