/* What the text of one cell means. Nothing here depends on the locale. */
#ifndef RL_IO_CSV_CELL_H
#define RL_IO_CSV_CELL_H

#include <reel/api.h>

/* A number as it is written: digits, times a power of ten. */
typedef struct rl_csv_number {
    bool negative, infinite;
    bool has_decimal_mark, has_exponent;
    bool is_grouped; /* by the mark that is not the decimal one, as in 1,234.5 */
    int exponent, length;
    char digits[400]; /* without the zeros at either end */
} rl_csv_number;

/* Whether `text` is a number when `decimal`, '.' or ',', is the decimal mark. */
bool rl_csv_scan(const char *text, char decimal, rl_csv_number *number);
/* The nearest double. */
double rl_csv_real(const rl_csv_number *number);
/* False unless it is whole and in range. */
bool rl_csv_integer(const rl_csv_number *number, int64_t *value);
/* Whether it is written out as an integer, and `real` is another. */
bool rl_csv_is_rounded_integer(const rl_csv_number *number, double real);

typedef enum rl_csv_kind {
    RL_CSV_INTEGER,      /* 12 */
    RL_CSV_UNMARKED,     /* 1e-3 or inf */
    RL_CSV_POINT,        /* 12.5 */
    RL_CSV_COMMA,        /* 12,5 */
    RL_CSV_POINT_GROUPS, /* 1,234.5 or 1,234,567 */
    RL_CSV_COMMA_GROUPS, /* 1.234,5 or 1.234.567 */
    RL_CSV_EITHER,       /* 1,234 or 1.234 */
    RL_CSV_EMPTY,
    RL_CSV_MISSING,     /* NA, #N/A and the like */
    RL_CSV_NUMBER_LIKE, /* text that begins as a number does: 12x, $5 */
    RL_CSV_TEXT,
    RL_CSV_KINDS
} rl_csv_kind;

rl_csv_kind rl_csv_kind_of(const char *text);
static inline bool rl_csv_is_number(rl_csv_kind kind) { return kind <= RL_CSV_EITHER; }

#endif
