#include "base/error.h"

#include "base/environment.h"
#include "base/log.h"
#include "base/whereabouts.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdatomic.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

static _Thread_local struct {
    reel_status status;
    const rl_frame *frame;
    bool silent;
    char *message; /* from the first failure on; the library's TLS must stay small */
} error;

static pthread_key_t message_key;

static void free_message(void *message) {
    free(message);
    error.message = NULL;
}

static void make_message_key(void) { pthread_key_create(&message_key, free_message); }

static void keep_message(const char *text) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    pthread_once(&once, make_message_key);
    if (!error.message) pthread_setspecific(message_key, error.message = malloc(RL_MESSAGE_SIZE));
    if (error.message) snprintf(error.message, RL_MESSAGE_SIZE, "%s", text);
}

static atomic_bool abort_on_error;

bool reel_ok(void) { return error.status == REEL_OK; }
reel_status reel_error_status(void) { return error.status; }
void reel_clear_error(void) { error.status = REEL_OK; }
void reel_abort_on_error(bool enabled) { abort_on_error = enabled; }

const char *reel_error_message(void) {
    if (reel_ok()) return "";
    return error.message ? error.message : "out of memory, even for the text of this error";
}

void rl_log_no_errors(void) { error.silent = true; }

void rl_stash_error(rl_stashed_error *stash) {
    stash->status = error.status;
    if (!reel_ok()) snprintf(stash->message, RL_MESSAGE_SIZE, "%s", reel_error_message());
    error.status = REEL_OK;
}

void rl_restore_error(const rl_stashed_error *stash) {
    if (stash->status == REEL_OK) return;
    error.status = stash->status;
    keep_message(stash->message);
}

void rl_frame_enter(rl_frame *frame, rl_frame_kind kind, const char *name) {
    *frame = (rl_frame){error.frame, kind, name};
    error.frame = frame;
}

void rl_frame_leave(const rl_frame *frame) { error.frame = frame->outer; }

const rl_frame *const *rl_frame_slot(void) { return &error.frame; }

static void append(char *message, const char *text) {
    size_t length = strlen(message);
    snprintf(message + length, RL_MESSAGE_SIZE - length, "%s", text);
}

/* "cross_entropy: gather: ", from the op that the user called to the one that failed. A function
 * and the op inside it may share a name. */
static void append_ops(char *message, const rl_frame *frame) {
    if (!frame || frame->kind >= RL_FRAME_MODULE) return;
    append_ops(message, frame->outer);
    const rl_frame *outer = frame->outer;
    if (outer && outer->kind == frame->kind && strcmp(outer->name, frame->name) == 0) return;
    if (frame->kind == RL_FRAME_GRADIENT) append(message, "gradient of ");
    append(message, frame->name);
    append(message, ": ");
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

static void append_module_path(char *message) {
    char path[RL_MESSAGE_SIZE];
    if (!rl_module_path(path, sizeof path)) return;
    append(message, " (in module ");
    append(message, path);
    append(message, ")");
}

void reel_fail(reel_status status, const char *format, ...) {
    if (!reel_ok()) return;
    char cause[RL_MESSAGE_SIZE], message[RL_MESSAGE_SIZE] = "";
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(cause, sizeof cause, format, arguments);
    va_end(arguments);

    error.status = status == REEL_OK ? REEL_ERROR_ARGUMENT : status;
    append_ops(message, error.frame);
    append(message, cause);
    append_module_path(message);
    keep_message(message);
    if (!error.silent) rl_log(REEL_LOG_ERROR, "%s", message);
    if (abort_on_error || rl_env_is("REEL_ABORT", "1")) abort();
}
