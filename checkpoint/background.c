#include "checkpoint/background.h"

#include <reel/device.h>
#include <time.h>
#include <unistd.h>

/* In the memory order that it has, which is the fastest. The saving thread rearranges it. */
static rl_array copy_to_host(const rl_array *array) {
    if (!reel_ok()) return (rl_array){0};
    if (array->storage->device != rl_cpu()) return rl_array_transfer(array, rl_cpu());
    rl_layout layout = rl_dense_like(&array->layout.shape, &array->layout);
    rl_array copy = rl_array_new(rl_cpu(), array->dtype, &layout);
    if (copy.storage) rl_compute_into(&copy, RL_CAST, array, 1);
    return copy;
}

static void free_entry(rl_copied_entry *entry) {
    free(entry->path);
    rl_array_drop(&entry->value);
}

static void copy_entry(void *context, const char *path, reel_tensor value) {
    rl_background *self = context;
    rl_copied_entry entry = {rl_format("%s", path)};
    if (value) entry.value = copy_to_host(rl_array_of(value));
    if (!reel_ok() || !RL_PUSH(self->snapshot, entry)) free_entry(&entry);
}

static void drop_snapshot(rl_background *self) {
    while (self->snapshot.count > 0) free_entry(&self->snapshot.items[--self->snapshot.count]);
}

static void write_snapshot(rl_hdf5 *hdf5, const void *context) {
    const rl_background *self = context;
    for (int i = 0; reel_ok() && i < self->snapshot.count; i++) {
        const rl_copied_entry *entry = &self->snapshot.items[i];
        reel_scope scope = reel_scope_open();
        rl_write_entry(hdf5, entry->path,
                       entry->value.storage ? rl_wrap(rl_array_share(&entry->value)) : NULL);
        reel_scope_close(scope);
    }
}

/* A program that exits during a save would lose it, and close HDF5 under its thread. A forked child
 * has no such thread, and that thread cannot wait for itself. */
static atomic_int saves_running;
static _Atomic pid_t saving_process;
static _Thread_local bool is_saving_thread;

static void wait_for_saves(void) {
    while (saves_running > 0 && getpid() == saving_process && !is_saving_thread)
        nanosleep(&(struct timespec){.tv_nsec = 1000000}, NULL);
}

static void wait_at_exit(void) {
    rl_hdf5_start();
    atexit(wait_for_saves);
}

/* This thread has joined no ranks, so it makes no MPI call. */
static void *save_snapshot(void *context) {
    rl_background *self = context;
    RL_SPAN(RL_SPAN_CHECKPOINT, "background_save");
    is_saving_thread = true;
    reel_set_threads(1); /* the cores are the training's */
    reel_scope scope = rl_scope_enter_plain(NULL);
    rl_save_file(self->series, self->metric, write_snapshot, self);
    rl_scope_leave(scope);
    rl_stash_error(&self->outcome);
    saves_running--;
    return NULL;
}

static void start_thread(rl_background *self) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, wait_at_exit);
    saving_process = getpid();
    saves_running++;
    int error = rl_start_thread(&self->thread, save_snapshot, self);
    self->running = rl_check_io(error, "start a thread to save", self->series->path);
    if (!self->running) saves_running--;
}

/* The last copy is held until now, and goes back to the allocator only to be taken again at once.
 * So its pages are touched already, and fresh ones would cost more than the copying does. */
bool rl_background_copy(rl_background *self, const rl_contents *contents) {
    drop_snapshot(self);
    rl_gather_contents(contents, copy_entry, self);
    if (!rl_meet(RL_RENDEZVOUS, "copying the state", "")) drop_snapshot(self);
    return reel_ok();
}

bool rl_background_start(rl_background *self, rl_series *series, const rl_contents *contents,
                         double metric) {
    self->series = series;
    self->metric = metric;
    if (rl_background_copy(self, contents) && rl_checkpoint_rank() == 0) start_thread(self);
    return rl_meet(RL_RENDEZVOUS, "starting the save", "");
}

void rl_background_join(rl_background *self) {
    if (self->running) pthread_join(self->thread, NULL);
    self->running = false;
}

bool rl_background_finish(rl_background *self) {
    rl_background_join(self);
    if (reel_ok()) {
        rl_restore_error(&self->outcome);
        self->outcome.status = REEL_OK;
    }
    return rl_meet(RL_RENDEZVOUS, "finishing the save", "");
}

void rl_background_free(rl_background *self) {
    rl_background_join(self);
    drop_snapshot(self);
    free(self->snapshot.items);
}
