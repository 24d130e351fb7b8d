#include "base/log.h"

#include "base/error.h"
#include "base/place.h"
#include "base/status_line.h"

#include <pthread.h>
#include <stdarg.h>
#include <stdio.h>

static pthread_mutex_t logger_lock = PTHREAD_MUTEX_INITIALIZER;
static reel_logger user_logger;
static void *user_logger_context;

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
