/* The lock around HDF5, and its errors. HDF5 reports each failed call to a handler, which by
 * default prints. Reel's handler is in place only while Reel holds the lock. */
#include "io/file.h"
#include "io/hdf5/internal.h"
#include "io/hdf5/version.h"
#include "io/printable.h"

#include <pthread.h>
#include <stdio.h>

typedef struct failure {
    bool happened;
    char cause[256];
} failure;

/* Threads are served in the order in which they asked. A plain mutex would go straight back to a
 * thread that takes it again and again, and a save would starve a loader. */
static struct {
    pthread_mutex_t mutex;
    pthread_cond_t moved;
    uint64_t next_ticket, serving;
} queue = {PTHREAD_MUTEX_INITIALIZER, PTHREAD_COND_INITIALIZER};

static failure first_failure;

/* The host program's handler, which it may have set through either version of the interface. */
static struct {
    unsigned is_version_2;
    H5E_auto2_t version_2;
#ifndef H5_NO_DEPRECATED_SYMBOLS
    H5E_auto1_t version_1;
#endif
    void *context;
} host;

static herr_t keep_deepest_cause(unsigned depth, const H5E_error2_t *error, void *context) {
    failure *found = context;
    if (depth == 0 && error->desc) snprintf(found->cause, sizeof found->cause, "%s", error->desc);
    return 0;
}

static herr_t note_failure(hid_t stack, void *context) {
    failure *found = context;
    if (found->happened) return 0;
    found->happened = true;
    return H5Ewalk2(stack, H5E_WALK_UPWARD, keep_deepest_cause, found);
}

static void save_host_handler(void) {
    H5Eauto_is_v2(H5E_DEFAULT, &host.is_version_2);
    if (host.is_version_2) H5Eget_auto2(H5E_DEFAULT, &host.version_2, &host.context);
#ifndef H5_NO_DEPRECATED_SYMBOLS
    if (!host.is_version_2) H5Eget_auto1(&host.version_1, &host.context);
#endif
}

static void restore_host_handler(void) {
    if (host.is_version_2) H5Eset_auto2(H5E_DEFAULT, host.version_2, host.context);
#ifndef H5_NO_DEPRECATED_SYMBOLS
    if (!host.is_version_2) H5Eset_auto1(host.version_1, host.context);
#endif
}

static void await_turn(void) {
    pthread_mutex_lock(&queue.mutex);
    uint64_t ticket = queue.next_ticket++;
    while (queue.serving != ticket) pthread_cond_wait(&queue.moved, &queue.mutex);
    pthread_mutex_unlock(&queue.mutex);
}

static void end_turn(void) {
    pthread_mutex_lock(&queue.mutex);
    queue.serving++;
    pthread_cond_broadcast(&queue.moved);
    pthread_mutex_unlock(&queue.mutex);
}

void rl_hdf5_start(void) {
    await_turn();
    H5open();
    end_turn();
}

void rl_hdf5_version(unsigned *major, unsigned *minor, unsigned *patch) {
    await_turn();
    H5get_libversion(major, minor, patch);
    end_turn();
}

void rl_hdf5_lock(void) {
    await_turn();
    first_failure = (failure){0};
    save_host_handler();
    H5Eset_auto2(H5E_DEFAULT, note_failure, &first_failure);
}

bool rl_hdf5_unlock(rl_hdf5 *hdf5, const char *name) {
    failure found = first_failure;
    int io_error = hdf5->io_error;
    if (!hdf5->writing) hdf5->io_error = 0; /* a read can be tried again */
    restore_host_handler();
    end_turn();

    const char *verb = hdf5->writing ? "write" : "read";
    return rl_check_io(io_error, verb, hdf5->file->path) &&
           RL_REQUIRE(!found.happened, hdf5->writing ? REEL_ERROR_IO : REEL_ERROR_FORMAT,
                      "cannot %s %s%s%s: HDF5 says \"%s\"", verb, RL_PRINTABLE(name),
                      name ? " in " : "", hdf5->file->path, RL_PRINTABLE(found.cause));
}
