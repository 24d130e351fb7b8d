/* Comparing two runs layer by layer, or two files of tensors. Side A is the reference, and gives
 * the names that results use. docs/diff.md has the rules. */
#ifndef REEL_DIFF_H
#define REEL_DIFF_H

#include <reel/tensor.h>

REEL_BEGIN_DECLS

/* The result of a comparison. */
REEL_HANDLE(reel_diff);

typedef enum reel_diff_mode {
    REEL_DIFF_ELEMENTS,
    REEL_DIFF_MEAN,     /* only each tensor's mean */
    REEL_DIFF_ABS_MEAN, /* only the mean of its magnitudes */
} reel_diff_mode;

enum { REEL_DIFF_AUTO = -1 };

/* The options of every comparison. Lists are separated by spaces, and NULL means none.
 *
 * .precision is the coarsest format that a side computed in; REEL_AUTO takes it from the sides. An
 * element passes if |a - b| <= rtol (|a| + rms(A)) + atol. With REEL_DIFF_AUTO, rtol follows the
 * precision for runs, and is 0 for other files unless .precision is given.
 *
 * .include, .exclude and .transpose are shell patterns for paths on either side, the last for the
 * matrices that one side holds transposed. One that matches a module covers all within it.
 *
 * .rename has rules A=B, as in "blocks.*=layer* fc1=mlp.c_fc". Wherever a name of A has those whole
 * parts, the first rule that fits replaces them. A * stands for any text within a part, a leading ^
 * for the start of the name, and a side may be empty: "^=model" adds a prefix. .map_file has more,
 * one to a line: "A = B" or "transpose PATTERN".
 *
 * .steps keeps to so many of a recording's, from the first; REEL_DIFF_AUTO is all. */
#define REEL_DIFF_FIELDS_                                          \
    reel_diff_mode mode;                                           \
    reel_dtype precision;                                          \
    double rtol, atol;                                             \
    const char *include, *exclude, *transpose, *rename, *map_file; \
    int64_t steps
#define REEL_DIFF_SHARED_DEFAULTS_() .rtol = REEL_DIFF_AUTO, .steps = REEL_DIFF_AUTO,

typedef struct reel_diff_options {
    size_t struct_size;
    REEL_DIFF_FIELDS_;
    int64_t rank; /* of recordings: only this rank; REEL_DIFF_AUTO for all */
} reel_diff_options;
#define REEL_DIFF_DEFAULTS_() REEL_DIFF_SHARED_DEFAULTS_().rank = REEL_DIFF_AUTO,

/* Compares two recordings, or the contents of two checkpoints or other files that reel_archive_open
 * reads. To differ is no error. It is one if the files cannot be compared: one is damaged, their
 * steps, ranks or inputs' shapes do not agree, or they have nothing in common. */
#define reel_diff_files(...) \
    REEL_CALL2_(reel_diff_files_with, reel_diff_options, REEL_DIFF_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_diff reel_diff_files_with(const char *a, const char *b,
                                        const reel_diff_options *options);
REEL_API void reel_diff_defaults(reel_diff_options *options, size_t size);

/* True if something was compared and nothing diverged. False for an invalid handle. */
REEL_API bool reel_diff_equal(reel_diff diff);

typedef enum reel_diff_phase {
    REEL_DIFF_START, /* the initial weights and each step's inputs; all of a file that is no run */
    REEL_DIFF_FORWARD,
    REEL_DIFF_BACKWARD,
    REEL_DIFF_UPDATE,
    REEL_DIFF_ANY_PHASE,
} reel_diff_phase;

typedef enum reel_diff_cause {
    REEL_CAUSE_NONE,
    REEL_CAUSE_VALUES,
    REEL_CAUSE_NOT_FINITE, /* NaN or infinity where the other side has something else */
    REEL_CAUSE_SHAPE,
    REEL_CAUSE_DTYPE, /* only where files are compared exactly */
    REEL_CAUSE_ONLY_IN_A,
    REEL_CAUSE_ONLY_IN_B,
} reel_diff_cause;

/* Its text is valid for as long as the result is, and is "" where nothing diverged. */
typedef struct reel_divergence {
    reel_diff_cause cause; /* REEL_CAUSE_NONE if nothing diverged */
    reel_diff_phase phase;
    int64_t step;
    int rank;
    const char *module; /* the path of the innermost module at fault; "" is the model itself */
    const char *what;   /* such as "output", "gradient of fc.weight" or "input of fc" */
    reel_shape shape, shape_in_b;
    int64_t count;    /* of elements beyond the tolerance */
    reel_shape index; /* of the element that is furthest beyond it; no axes in the modes of means */
    double a, b;      /* that element on each side, or the means */
    double error;     /* |a - b| */
    double allowed;   /* what it might have been */
    double relative_error; /* rms(A - B) / rms(A), over the finite elements */
    int64_t reserved_[4];
} reel_divergence;

/* The first divergence of a phase, in the order of execution. */
REEL_API reel_divergence reel_diff_first(reel_diff diff, reel_diff_phase phase);

typedef enum reel_diff_format { REEL_DIFF_TEXT, REEL_DIFF_JSON, REEL_DIFF_HTML } reel_diff_format;

/* Text has colours if `stream` is a terminal, unless NO_COLOR is set. */
REEL_API reel_status reel_diff_print(reel_diff diff, FILE *stream, reel_diff_format format);
/* The file is replaced whole or not at all. */
REEL_API reel_status reel_diff_save(reel_diff diff, const char *path, reel_diff_format format);

REEL_END_DECLS
#endif
