/* Saving a run to one HDF5 file, and resuming it bit for bit. */
#ifndef REEL_CHECKPOINT_H
#define REEL_CHECKPOINT_H

#include <reel/state.h>

REEL_BEGIN_DECLS

REEL_HANDLE(reel_checkpoint);

/* Each object that is given is added under its field's name. */
typedef struct reel_checkpoint_options {
    size_t struct_size;
    reel_object model, optim, amp, loader;
    int keep;        /* the last so many: "run.h5", and the older as "run.old-1.h5" and so on */
    bool maximize;   /* for reel_checkpoint_save_scored, a higher metric is better */
    bool background; /* saving returns once the state is copied, and a thread writes the copy */
} reel_checkpoint_options;
#define REEL_CHECKPOINT_DEFAULTS_() .keep = 1,

/* Names a file and the objects that it holds; touches no file yet. The current random stream is
 * always one of them, as "rng". */
#define reel_checkpoint_new(...)                                                              \
    REEL_CALL1_(reel_checkpoint_new_with, reel_checkpoint_options, REEL_CHECKPOINT_DEFAULTS_, \
                __VA_ARGS__, )
REEL_API reel_checkpoint reel_checkpoint_new_with(const char *path,
                                                  const reel_checkpoint_options *options);
REEL_API void reel_checkpoint_defaults(reel_checkpoint_options *options, size_t size);

/* Adds and holds any object that has state (reel/state.h), under a new name with no '/' or '@'. */
REEL_API void reel_checkpoint_add(reel_checkpoint checkpoint, const char *name, reel_object object);

/* The same for an object that differs from rank to rank, as the random stream does; of the others,
 * rank 0's is saved. Its entries have the same shapes on all ranks. On resuming, a rank that the
 * file lacks takes rank 0's state. */
REEL_API void reel_checkpoint_add_per_rank(reel_checkpoint checkpoint, const char *name,
                                           reel_object object);

/* Writes beside the target, syncs, then renames, so the file is always whole: the old or the new.
 * A failure is logged and returned, but does not stick, so training can go on. While an error
 * stands, nothing is written. In a world of several ranks, all call it and those below: rank 0
 * writes the one file, every rank reads it, and a failure on one is a failure on all. */
REEL_API reel_status reel_checkpoint_save(reel_checkpoint checkpoint);
/* The same, and if `metric` is the best so far, also keeps a copy as "run.best.h5". A NaN never is.
 * After a load or a resume, the one to beat is that file's. Rank 0's metric counts. */
REEL_API reel_status reel_checkpoint_save_scored(reel_checkpoint checkpoint, double metric);
/* Waits for a background save, and returns its failure, which does not stick. Saving, loading and
 * the checkpoint's end wait too: the next save returns the failure, and a load fails with it. */
REEL_API reel_status reel_checkpoint_wait(reel_checkpoint checkpoint);

/* Restores every object from the named file, or none: a damaged file, or one with missing,
 * unexpected or misshapen entries, is an error that names them. */
REEL_API reel_status reel_checkpoint_load(reel_checkpoint checkpoint);
/* The same for the named objects alone, whatever else the file holds or lacks:
 * reel_checkpoint_load_only(run, "model", "loader"). */
#define reel_checkpoint_load_only(checkpoint, ...)                             \
    reel_checkpoint_load_named(checkpoint, (const char *const[]){__VA_ARGS__}, \
                               REEL_COUNT_(const char *, __VA_ARGS__))
REEL_API reel_status reel_checkpoint_load_named(reel_checkpoint checkpoint,
                                                const char *const *names, int count);
/* Loads the newest sound file, and logs the damaged ones that it passes over. Returns whether it
 * loaded one. If there are files and none is sound, that is an error. */
REEL_API bool reel_checkpoint_resume(reel_checkpoint checkpoint);
/* Loads one object from the file that resuming would load, as for a setting that is needed before
 * the others can be built. Returns false, with no error, if there is no file or it lacks that name.
 */
REEL_API bool reel_checkpoint_peek(reel_checkpoint checkpoint, const char *name);

REEL_END_DECLS
#endif
