/* Sticky errors. A thread's first failure is recorded and logged. While it stands, calls do no
 * work and return invalid handles, so a program checks once per step, not once per call.
 *
 * A call that only reads an object, such as reel_size, still works meanwhile. With a bad handle it
 * fails, and gives 0, NaN or "". A call that writes values, a file or to other ranks returns a
 * status. Where it says that its failure does not stick, as reel_checkpoint_save does, that status
 * is the only sign: reel_ok stays true. */
#ifndef REEL_ERROR_H
#define REEL_ERROR_H

#include <reel/api.h>

REEL_BEGIN_DECLS

typedef enum reel_status {
    REEL_OK,
    REEL_ERROR_ARGUMENT,
    REEL_ERROR_SHAPE,
    REEL_ERROR_DTYPE,
    REEL_ERROR_DEVICE,
    REEL_ERROR_HANDLE,   /* stale, invalid, or of another kind */
    REEL_ERROR_MEMORY,   /* an allocation failed, or a size overflows */
    REEL_ERROR_GRADIENT, /* backward cannot be run as asked */
    REEL_ERROR_NUMERIC,  /* gradients that are never finite */
    REEL_ERROR_IO,       /* the system refused a read or a write */
    REEL_ERROR_FORMAT,   /* a file is damaged, or does not hold what was expected */
    REEL_ERROR_RANKS,    /* another rank failed, or the ranks do not agree */
} reel_status;

/* True while no error stands on this thread. */
REEL_API bool reel_ok(void);
REEL_API reel_status reel_error_status(void);
/* The standing error's message, or "". Valid until the error is cleared. */
REEL_API const char *reel_error_message(void);

REEL_API void reel_clear_error(void);

/* Records an error unless one stands. The running op and module are added to the message. */
REEL_API void reel_fail(reel_status status, const char *format, ...) REEL_PRINTF(2, 3);

/* Calls abort() at the next failure on any thread, so that a debugger stops at its cause.
 * REEL_ABORT=1 in the environment does the same. */
REEL_API void reel_abort_on_error(bool enabled);

typedef enum reel_log_level { REEL_LOG_INFO, REEL_LOG_WARNING, REEL_LOG_ERROR } reel_log_level;
typedef void (*reel_logger)(void *context, reel_log_level level, const char *message);

/* Sends the messages of all threads to `logger`. NULL restores the default, standard error. It runs
 * on the thread that logs, so maybe on several at once, and `message` is valid during the call. */
REEL_API void reel_set_logger(reel_logger logger, void *context);

REEL_END_DECLS
#endif
