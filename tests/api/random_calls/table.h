/* The table of calls. Each row is a public function, less its reel_, with its arguments. */
#ifndef TESTS_API_RANDOM_CALLS_TABLE_H
#define TESTS_API_RANDOM_CALLS_TABLE_H

#include "tests/api/random_calls/pool.h"

/* A call of weight 2 is made twice as often as one of weight 1. */
void add_call(const char *name, void (*make)(void), int weight);
long calls_made(void);
/* For callbacks: now and then, makes another call in the middle of the present one. */
void meddle(void);

/* Aborts unless it holds: the calls run on a thread from which cmocka cannot unwind. */
void require(bool holds, const char *promise);

/* These check a call's result against the thread's error, and put handles in the pool. */
void note_handle(kind of, const void *result);
void note_status(kind of, const void *result);
void note_nothing(kind of, const void *result);

/* Releases all that calls have retained, and may close a scope. */
void let_go(void);
void forget_scopes_and_memory(void);
/* Where what is printed goes. */
FILE *discarded(void);

/* NOLINTBEGIN(bugprone-macro-parentheses) */

/* CALLS(1, (T, T), add, sub) has a row for each function. */
#define CALLS(weight, arguments, ...) EACH(PLAIN_ROW, (weight, arguments), __VA_ARGS__) END_ROWS
/* The same for NAME_with functions, whose last argument is the options of that type. */
#define CALLS_WITH(weight, type, arguments, ...) \
    EACH(OPTIONS_ROW, (weight, type, arguments), __VA_ARGS__) END_ROWS
/* A row for a function with options of its own name, and the fields of those to vary. */
#define CALL_WITH(weight, name, arguments, ...) \
    OPTIONS(name, __VA_ARGS__);                 \
    CALLS_WITH(weight, name, arguments, name)
/* A row that is written out, as the body that follows. */
#define CALL(weight, name)                                      \
    static void call_##name(void);                              \
    __attribute__((constructor)) static void add_##name(void) { \
        add_call(#name, call_##name, weight);                   \
    }                                                           \
    static void call_##name(void)

/* Defines VARIED(type): the defaults with a few of these fields changed, or a wrong size. */
#define OPTIONS(type, ...)                                                                \
    static reel_##type##_options *vary_##type(reel_##type##_options *options) {           \
        reel_##type##_defaults(options, sizeof *options);                                 \
        EACH(VARY, (LENGTH(__VA_ARGS__) / 2 + 2), __VA_ARGS__)                            \
        if (is_wild() && one_in(8)) options->struct_size = ONE_OF(size_t, 0, 8, 1 << 20); \
        return options;                                                                   \
    }                                                                                     \
    END_ROWS
#define VARIED(type) vary_##type(&(reel_##type##_options){0})

/* Makes a call of any result type, void too, and notes the result. */
#define NOTE(call)                                                                             \
    __extension__({                                                                            \
        __auto_type result_ = __builtin_choose_expr(IS_VOID(call), ((void)(call), 0), (call)); \
        NOTER_OF(result_)(KIND_OF(result_), &result_);                                         \
    })

/* The workings of the above. */

/* clang-format off */
#define IS_VOID(call) __builtin_types_compatible_p(__typeof__(call), void)
#define IF_KIND(name) reel_##name: KIND_##name,
#define IF_HANDLE(name) reel_##name: note_handle,
#define KIND_OF(x) _Generic(x, KINDS(IF_KIND) default: KIND_COUNT)
#define NOTER_OF(x) _Generic(x, KINDS(IF_HANDLE) reel_status: note_status, default: note_nothing)
#define IF_FIELD(name) reel_##name: any_handle(KIND_##name),
#define ANY_LIKE(x) _Generic(x, KINDS(IF_FIELD) reel_object: any_object(), bool: FLAG, int: INT, \
    int64_t: INTEGER, uint64_t: (uint64_t)INTEGER, double: REAL, reel_dtype: DTYPE,              \
    reel_shape: any_pair(), const char *: NAME, default: ENUM)
/* clang-format on */

#define VARY(rarity, field) \
    if (one_in(rarity)) options->field = ANY_LIKE(options->field);
#define PLAIN_ROW(weight, arguments, name) \
    CALL(weight, name) { NOTE(reel_##name arguments); }
#define OPTIONS_ROW(weight, type, arguments, name) \
    CALL(weight, name) { NOTE(reel_##name##_with(SPREAD arguments, VARIED(type))); }
#define END_ROWS _Static_assert(true, "")

/* EACH(f, (a, b), x, y) is f(a, b, x) f(a, b, y). */
#define EACH(f, with, ...) JOIN(EACH_, LENGTH(__VA_ARGS__))(f, with, __VA_ARGS__)
#define EACH_1(f, with, x) APPLY(f, SPREAD with, x)
#define EACH_2(f, with, x, ...) EACH_1(f, with, x) EACH_1(f, with, __VA_ARGS__)
#define EACH_3(f, with, x, ...) EACH_1(f, with, x) EACH_2(f, with, __VA_ARGS__)
#define EACH_4(f, with, x, ...) EACH_1(f, with, x) EACH_3(f, with, __VA_ARGS__)
#define EACH_5(f, with, x, ...) EACH_1(f, with, x) EACH_4(f, with, __VA_ARGS__)
#define EACH_6(f, with, x, ...) EACH_1(f, with, x) EACH_5(f, with, __VA_ARGS__)
#define EACH_7(f, with, x, ...) EACH_1(f, with, x) EACH_6(f, with, __VA_ARGS__)
#define EACH_8(f, with, x, ...) EACH_1(f, with, x) EACH_7(f, with, __VA_ARGS__)
#define EACH_9(f, with, x, ...) EACH_1(f, with, x) EACH_8(f, with, __VA_ARGS__)
#define EACH_10(f, with, x, ...) EACH_1(f, with, x) EACH_9(f, with, __VA_ARGS__)
#define EACH_11(f, with, x, ...) EACH_1(f, with, x) EACH_10(f, with, __VA_ARGS__)
#define EACH_12(f, with, x, ...) EACH_1(f, with, x) EACH_11(f, with, __VA_ARGS__)
#define EACH_13(f, with, x, ...) EACH_1(f, with, x) EACH_12(f, with, __VA_ARGS__)
#define EACH_14(f, with, x, ...) EACH_1(f, with, x) EACH_13(f, with, __VA_ARGS__)
#define LENGTH(...) FIFTEENTH(__VA_ARGS__, 14, 13, 12, 11, 10, 9, 8, 7, 6, 5, 4, 3, 2, 1, )
#define FIFTEENTH(a, b, c, d, e, f, g, h, i, j, k, l, m, n, fifteenth, ...) fifteenth
#define APPLY(f, ...) f(__VA_ARGS__)
#define SPREAD(...) __VA_ARGS__
#define JOIN(a, b) JOIN_NOW(a, b)
#define JOIN_NOW(a, b) a##b

/* NOLINTEND(bugprone-macro-parentheses) */

#endif
