/* What every public header shares: the version, linkage, handles and the option macros.
 *
 * Later releases add functions, options and values of enums, so give a switch a default. Names that
 * end in _, such as a struct's reserved_ room, are for Reel alone. */
#ifndef REEL_API_H
#define REEL_API_H

#include <stdbool.h>
#include <stddef.h>
#include <stdint.h>

/* Of these headers. */
#define REEL_VERSION_MAJOR 0
#define REEL_VERSION_MINOR 1
#define REEL_VERSION_PATCH 0

#define REEL_API __attribute__((visibility("default")))
#define REEL_PRINTF(string, first) __attribute__((format(printf, string, first)))

#ifdef __cplusplus
#define REEL_BEGIN_DECLS extern "C" {
#define REEL_END_DECLS }
#define REEL_VALUE_(type, ...) (type{__VA_ARGS__})
#else
#define REEL_BEGIN_DECLS
#define REEL_END_DECLS
#define REEL_VALUE_(type, ...) ((type){__VA_ARGS__})
#endif

REEL_BEGIN_DECLS
/* Of the library that is running, as "MAJOR.MINOR.PATCH". */
REEL_API const char *reel_version(void);
REEL_END_DECLS

/* A handle has a pointer's type, but holds a slot and a generation: never dereference one.
 * Handles are equal when they name the same object. NULL means "none". A call that fails returns
 * an invalid handle, which is not NULL and which later calls pass along. */
#define REEL_HANDLE(name) typedef struct name##_handle *name

/* Any handle. */
typedef const void *reel_object;

/* Options are structs that begin with their own size, so that they can grow. For each there is
 *   - a function `f_with(..., const options *)`, where NULL means the defaults;
 *   - beside it a `_defaults(options *, sizeof(options))` function, for C++ and foreign callers;
 *   - a macro `f(..., .field = value)` for C, which lays the given fields over the defaults.
 * Every value is taken literally: an explicit 0 is 0. A compound literal among the macro's fields
 * ends before the call begins, so lists are held by value. Before the fields, put one that has
 * commas in parentheses: ((int64_t[]){30, 60}). */
/* clang-format off */
#define REEL_OPTIONS_(type, defaults, ...)                                \
    ((const type[]){__extension__({                                       \
        REEL_REQUIRE_NAMES_(#__VA_ARGS__ ".");                            \
        _Pragma("GCC diagnostic push")                                    \
        _Pragma("GCC diagnostic ignored \"-Woverride-init\"")             \
        _Pragma("GCC diagnostic ignored \"-Wshadow\"")                    \
        type reel_options_ = {.struct_size = sizeof(type), defaults() __VA_ARGS__}; \
        _Pragma("GCC diagnostic pop")                                     \
        reel_options_;                                                    \
    })})
/* clang-format on */
/* A bare value would set whichever field follows the last default. */
#define REEL_REQUIRE_NAMES_(text) \
    _Static_assert(__builtin_memcmp(text, ".", 1) == 0, "name each option, as in .lr = 0.1")
#define REEL_CALL0_(f, type, defaults, ...) f(REEL_OPTIONS_(type, defaults, __VA_ARGS__))
#define REEL_CALL1_(f, type, defaults, a, ...) f(a, REEL_OPTIONS_(type, defaults, __VA_ARGS__))
#define REEL_CALL2_(f, type, defaults, a, b, ...) \
    f(a, b, REEL_OPTIONS_(type, defaults, __VA_ARGS__))
#define REEL_CALL3_(f, type, defaults, a, b, c, ...) \
    f(a, b, c, REEL_OPTIONS_(type, defaults, __VA_ARGS__))
#define REEL_CALL4_(f, type, defaults, a, b, c, d, ...) \
    f(a, b, c, d, REEL_OPTIONS_(type, defaults, __VA_ARGS__))
#define REEL_NO_DEFAULTS_()

/* The length of a list of macro arguments, which are not evaluated. */
#define REEL_COUNT_(type, ...) ((int)(sizeof(__extension__(type[]){__VA_ARGS__}) / sizeof(type)))

#endif
