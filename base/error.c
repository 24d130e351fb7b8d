#include "base/error.h"

#include "base/place.h"
#include "base/status_line.h"
#include "base/whereabouts.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

rl_place rl_this_process;

static _Thread_local struct {
    reel_status status;
    const rl_frame *frame;
    bool silent;
    size_t length;
    char message[RL_MESSAGE_SIZE];
} error;

static atomic_bool abort_on_error;

static pthread_mutex_t logger_lock = PTHREAD_MUTEX_INITIALIZER;
static reel_logger user_logger;
static void *user_logger_context;

bool reel_ok(void) { return error.status == REEL_OK; }
reel_status reel_error_status(void) { return error.status; }
const char *reel_error_message(void) { return reel_ok() ? "" : error.message; }
void reel_clear_error(void) { error.status = REEL_OK; }
void reel_abort_on_error(bool enabled) { abort_on_error = enabled; }

void rl_log_no_errors(void) { error.silent = true; }

void rl_stash_error(rl_stashed_error *stash) {
    stash->status = error.status;
    if (!reel_ok()) memcpy(stash->message, error.message, sizeof error.message);
    error.status = REEL_OK;
}

void rl_restore_error(const rl_stashed_error *stash) {
    if (stash->status == REEL_OK) return;
    error.status = stash->status;
    memcpy(error.message, stash->message, sizeof error.message);
}

bool rl_env_is(const char *name, const char *value) {
    const char *found = getenv(name);
    return found && strcmp(found, value) == 0;
}

void reel_set_logger(reel_logger logger, void *context) {
    pthread_mutex_lock(&logger_lock);
    user_logger = logger;
    user_logger_context = context;
    pthread_mutex_unlock(&logger_lock);
}

static void deliver(reel_log_level level, const char *message) {
    static const char *const labels[] = {"", "warning: ", "error: "};
    if (level != REEL_LOG_ERROR && rl_this_process.rank != 0) return;
    char named[RL_MESSAGE_SIZE + 32];
    if (level == REEL_LOG_ERROR && rl_this_process.among_others) {
        snprintf(named, sizeof named, "rank %d: %s", (int)rl_this_process.rank, message);
        message = named;
    }
    pthread_mutex_lock(&logger_lock);
    reel_logger logger = user_logger;
    void *context = user_logger_context;
    pthread_mutex_unlock(&logger_lock);
    if (logger) {
        rl_erase_status_line();
        logger(context, level, message);
        return;
    }
    flockfile(stderr); /* so that no other thread draws in between */
    rl_erase_status_line();
    fprintf(stderr, "reel: %s%s\n", labels[level], message);
    funlockfile(stderr);
}

void rl_log(reel_log_level level, const char *format, ...) {
    char message[RL_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(message, sizeof message, format, arguments);
    va_end(arguments);
    deliver(level, message);
}

void rl_frame_enter(rl_frame *frame, rl_frame_kind kind, const char *name) {
    *frame = (rl_frame){error.frame, kind, name};
    error.frame = frame;
}

void rl_frame_leave(const rl_frame *frame) { error.frame = frame->outer; }

const rl_frame *const *rl_frame_slot(void) { return &error.frame; }

static void append(const char *text) {
    size_t length = strnlen(text, RL_MESSAGE_SIZE - 1 - error.length);
    memcpy(error.message + error.length, text, length);
    error.length += length;
    error.message[error.length] = '\0';
}

/* "cross_entropy: gather: ", from the op that the user called to the one that failed. A function
 * and the op inside it may share a name. */
static void append_ops(const rl_frame *frame) {
    if (!frame || frame->kind >= RL_FRAME_MODULE) return;
    append_ops(frame->outer);
    const rl_frame *outer = frame->outer;
    if (outer && outer->kind == frame->kind && strcmp(outer->name, frame->name) == 0) return;
    if (frame->kind == RL_FRAME_GRADIENT) append("gradient of ");
    append(frame->name);
    append(": ");
}

/* The outermost module has no name of its own. */
static size_t write_path(const rl_frame *frame, char *path, size_t size) {
    if (!frame) return 0;
    size_t length = frame->kind == RL_FRAME_SITE ? 0 : write_path(frame->outer, path, size);
    if (frame->kind < RL_FRAME_MODULE || !frame->name) return length;
    size_t room = length < size ? size - length : 0;
    return length +
           (size_t)snprintf(room ? path + length : NULL, room, length ? ".%s" : "%s", frame->name);
}

size_t rl_module_path(char *path, size_t size) {
    if (size) *path = '\0';
    return write_path(error.frame, path, size);
}

const void *rl_innermost_module(void) {
    const rl_frame *frame = error.frame;
    while (frame && !frame->module && frame->kind != RL_FRAME_SITE) frame = frame->outer;
    return frame ? frame->module : NULL;
}

static void append_module_path(void) {
    char path[RL_MESSAGE_SIZE];
    if (!rl_module_path(path, sizeof path)) return;
    append(" (in module ");
    append(path);
    append(")");
}

void reel_fail(reel_status status, const char *format, ...) {
    if (!reel_ok()) return;
    char cause[RL_MESSAGE_SIZE];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);

    error.status = status == REEL_OK ? REEL_ERROR_ARGUMENT : status;
    error.length = 0;
    append_ops(error.frame);
    append(cause);
    append_module_path();
    if (!error.silent) deliver(REEL_LOG_ERROR, error.message);
    if (abort_on_error || rl_env_is("REEL_ABORT", "1")) abort();
}
