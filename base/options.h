/* Reading option structs, which may come from a caller compiled against an older header.
 * A new field goes at the end, and must start past the old sizeof: not in the old tail padding.
 * So a public _FIELDS_ macro never grows. */
#ifndef RL_BASE_OPTIONS_H
#define RL_BASE_OPTIONS_H

#include <reel/api.h>

/* Declares `name`, holding the defaults under what the caller gave. Check reel_ok() afterwards. */
#define RL_READ_OPTIONS(type, name, defaults, given)       \
    type name = {.struct_size = sizeof(type), defaults()}; \
    rl_overlay_options(&(name), given, #type)

/* Defines the exported function that hands out the defaults. Static storage has zeros as padding.
 */
#define RL_DEFINE_DEFAULTS(function, type, defaults)                                     \
    void function(type *options, size_t size) { /* NOLINT(bugprone-macro-parentheses) */ \
        static const type values = {.struct_size = sizeof(type), defaults()};            \
        rl_copy_defaults(options, size, &values, #type);                                 \
    }

void rl_overlay_options(void *options, const void *given, const char *type);
void rl_copy_defaults(void *options, size_t size, const void *defaults, const char *type);

#endif
