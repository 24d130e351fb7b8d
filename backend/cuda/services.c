/* The library's functions that have state, under their usual names. */
#include "backend/cuda/services.h"

#include "base/log.h"

#include <stdarg.h>
#include <stdio.h>

static const rl_module_services *_Atomic library;

void rl_use_services(const rl_module_services *services) { library = services; }

bool reel_ok(void) { return library->ok(); }
rl_block *rl_block_take(rl_device *device, size_t bytes) { return library->take(device, bytes); }
void rl_block_give(rl_block *block) { library->give(block); }

#define FORMAT_INTO(message, format)                        \
    char message[2048];                                     \
    va_list arguments;                                      \
    va_start(arguments, format);                            \
    vsnprintf(message, sizeof(message), format, arguments); \
    va_end(arguments)

void reel_fail(reel_status status, const char *format, ...) {
    FORMAT_INTO(message, format);
    library->fail(status, "%s", message);
}

void rl_log(reel_log_level level, const char *format, ...) {
    FORMAT_INTO(message, format);
    library->log(level, "%s", message);
}
