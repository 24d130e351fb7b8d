#include "backend/memory_limit.h"

#include "base/error.h"

#include <stdint.h>
#include <string.h>

static const char digits[] = "0123456789";

static bool is_device(const char *name, size_t length) {
    if (length > 5 && strncmp(name, "cuda:", 5) == 0) return strspn(name + 5, digits) == length - 5;
    return (length == 3 && strncmp(name, "cpu", 3) == 0) ||
           (length == 4 && strncmp(name, "cuda", 4) == 0);
}

/* "cuda" covers "cuda:1". */
static bool covers(const char *name, size_t length, const char *device) {
    return strncmp(name, device, length) == 0 && (device[length] == '\0' || device[length] == ':');
}

/* Returns the end of the size, or NULL if there is none. */
static const char *read_size(const char *text, size_t *bytes) {
    static const char units[] = "KMGT";
    const char *end = text + strspn(text, digits), *unit = *end ? strchr(units, *end) : NULL;
    bool overflows = false;
    *bytes = 0;
    for (const char *at = text; at < end; at++)
        overflows |= __builtin_mul_overflow(*bytes, 10, bytes) ||
                     __builtin_add_overflow(*bytes, *at - '0', bytes);
    if (unit)
        overflows |= __builtin_mul_overflow(*bytes, (size_t)1 << 10 * (unit - units + 1), bytes);
    return end == text || overflows ? NULL : end + (unit != NULL);
}

size_t rl_memory_limit_in(const char *setting, const char *device) {
    size_t limit = SIZE_MAX;
    for (const char *item = setting; item && *item;) {
        size_t length = strcspn(item, "=,"), bytes;
        bool is_named = item[length] == '=';
        const char *end = read_size(is_named ? item + length + 1 : item, &bytes);
        if (!end || (*end && *end != ',') || (is_named && !is_device(item, length))) {
            reel_fail(REEL_ERROR_ARGUMENT,
                      "REEL_MEMORY_LIMIT is '%s', and must be like '8G' or 'cuda=8G,cpu=512M'",
                      setting);
            return SIZE_MAX;
        }
        if (!is_named || covers(item, length, device)) limit = bytes;
        item = end + (*end == ',');
    }
    return limit;
}
