/* The library's side of sticky errors: where a failure happened, and setting one aside. */
#ifndef RL_BASE_ERROR_H
#define RL_BASE_ERROR_H

#include <reel/error.h>

/* What a thread is in the middle of. Frames live on the C stack, and name the place of an error. */
typedef enum rl_frame_kind {
    RL_FRAME_OP,
    RL_FRAME_GRADIENT,
    RL_FRAME_MODULE,
    RL_FRAME_SITE, /* a module by its whole path, whatever frames lie outside */
} rl_frame_kind;

typedef struct rl_frame {
    const struct rl_frame *outer;
    rl_frame_kind kind;
    const char *name;
    const void *module; /* the handle of a module or a site; NULL unless it is set after entering */
} rl_frame;

void rl_frame_enter(rl_frame *frame, rl_frame_kind kind, const char *name);
void rl_frame_leave(const rl_frame *frame);

/* Writes "blocks.3.fc", for the modules that the thread is in, and returns as snprintf does. */
size_t rl_module_path(char *path, size_t size);
const void *rl_innermost_module(void);

/* Fails unless `condition` holds. True if it holds and no error stands. */
#define RL_REQUIRE(condition, status, ...) \
    ((condition) ? reel_ok() : (reel_fail(status, __VA_ARGS__), false))

enum { RL_MESSAGE_SIZE = 4096 }; /* fixed, so that running out of memory can still be reported */

/* Sets a standing error aside, for work that must be done regardless. Restoring it replaces any
 * that this work has raised. */
typedef struct rl_stashed_error {
    reel_status status;
    char message[RL_MESSAGE_SIZE];
} rl_stashed_error;
void rl_stash_error(rl_stashed_error *stash);
void rl_restore_error(const rl_stashed_error *stash);

/* For a worker thread, whose errors are raised again by the thread that takes its results. */
void rl_log_no_errors(void);

#endif
