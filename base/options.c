#include "base/options.h"

#include "base/error.h"

#include <string.h>

static size_t size_of(const void *options) { return *(const size_t *)options; }

static bool is_known_size(size_t size, size_t ours, const char *type) {
    if (size >= sizeof(size_t) && size <= ours) return true;
    reel_fail(REEL_ERROR_ARGUMENT,
              "a %s of %zu bytes, where this library's has %zu: start from its defaults function, "
              "and build against this library's headers",
              type, size, ours);
    return false;
}

void rl_overlay_options(void *options, const void *given, const char *type) {
    size_t ours = size_of(options);
    if (!given || !is_known_size(size_of(given), ours, type)) return;
    memcpy(options, given, size_of(given));
    *(size_t *)options = ours;
}

void rl_copy_defaults(void *options, size_t size, const void *defaults, const char *type) {
    if (!options) reel_fail(REEL_ERROR_ARGUMENT, "the %s to fill is NULL", type);
    if (!options || !is_known_size(size, size_of(defaults), type)) return;
    memcpy(options, defaults, size);
    *(size_t *)options = size;
}
