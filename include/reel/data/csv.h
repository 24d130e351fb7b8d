/* Tables in CSV and TSV files. What a file leaves in doubt is an error that gives the line, the
 * column and the option that settles it. docs/csv.md has the rules. */
#ifndef REEL_DATA_CSV_H
#define REEL_DATA_CSV_H

#include <reel/data.h>

REEL_BEGIN_DECLS

typedef enum reel_csv_header {
    REEL_HEADER_AUTO,
    REEL_HEADER_YES,
    REEL_HEADER_NO,
} reel_csv_header;

typedef enum reel_csv_labels {
    REEL_LABELS_AUTO,    /* text gives classes, whole numbers i64, and other numbers `dtype` */
    REEL_LABELS_CLASSES, /* each different text is a class, even if it looks like a number */
    REEL_LABELS_NUMBERS, /* of `dtype` */
} reel_csv_labels;

typedef struct reel_csv_options {
    size_t struct_size;
    /* Lists of columns, such as "age, Height, 4-7, -1": names in any letter case, numbers from 1,
     * ranges, and numbers from the end. Without `x`, it is all that the other two leave. */
    const char *x, *y, *ignore;
    reel_dataset classes_of; /* number the classes as this dataset does, and refuse any other */
    reel_csv_labels labels;
    reel_dtype dtype;    /* f32, f64 or i64 */
    const char *missing; /* the number for a missing cell of x, such as "0" or "nan" */

    /* Left out, these are found from the file. */
    const char *separator; /* one character, or "tab" */
    const char *decimal;   /* "." or ","; the other may then group thousands */
    const char *encoding;  /* iconv's name for it, if there is no byte-order mark; else UTF-8 */
    int64_t skip;          /* lines to pass over at the top */
    reel_csv_header header;
} reel_csv_options;

/* A dataset in memory. Its field x is [rows, columns], f32 unless you say. Its field y, if you
 * choose one, is [rows] for one column and [rows, columns] for more. Classes are i64, numbered in
 * the sorted order of their names. */
#define reel_dataset_csv(...) \
    REEL_CALL1_(reel_dataset_csv_with, reel_csv_options, REEL_NO_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_dataset reel_dataset_csv_with(const char *path, const reel_csv_options *options);

/* The columns `x` as a CPU tensor of [rows, columns], f64 unless you say. It takes no labels. */
#define reel_read_csv(...) \
    REEL_CALL1_(reel_read_csv_with, reel_csv_options, REEL_NO_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_tensor reel_read_csv_with(const char *path, const reel_csv_options *options);

REEL_API void reel_csv_defaults(reel_csv_options *options, size_t size);

REEL_END_DECLS
#endif
