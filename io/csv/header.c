/* Telling a header from data, by comparing each cell of the first row with those below it. */
#include "base/ascii.h"
#include "io/csv/table.h"

#include <string.h>

typedef struct column_below {
    int numbers, integers, texts, booleans;
    bool repeats_first; /* a row with numbers has the first row's text here */
} column_below;

typedef struct rows_below {
    column_below *columns;
    bool has_uncounted_row; /* whose numbers do not count up */
} rows_below;

static bool is_boolean(const char *text) {
    return rl_is_word(text, "true") || rl_is_word(text, "false");
}

/* How many numbers the row has if each is one more than the last, and otherwise 0. */
static int numbers_counting_up(const rl_csv_record *row) {
    int count = 0;
    int64_t value = 0, previous = 0;
    for (int i = 0; i < row->extent; i++) {
        rl_csv_number number;
        if (!rl_csv_scan(rl_csv_cell(row, i), '.', &number)) continue;
        if (number.has_decimal_mark || number.has_exponent || !rl_csv_integer(&number, &value) ||
            (count > 0 && (value <= previous || value - 1 != previous)))
            return 0;
        previous = value;
        count++;
    }
    return count;
}

static void look_below(rl_csv_source source, const rl_csv_record *first, rows_below *rows) {
    column_below *below = rows->columns;
    rl_csv_reader *reader = rl_csv_open(source);
    rl_csv_next(reader); /* `first` itself */
    const rl_csv_record *row = NULL;
    for (int seen = 0; seen < RL_CSV_SAMPLE_ROWS && (row = rl_csv_next(reader)); seen++) {
        int width = RL_MIN(row->extent, first->extent), numbers = 0;
        for (int i = 0; i < width; i++) {
            rl_csv_kind kind = rl_csv_kind_of(rl_csv_cell(row, i));
            numbers += rl_csv_is_number(kind);
            below[i].numbers += rl_csv_is_number(kind);
            below[i].integers += kind == RL_CSV_INTEGER;
            below[i].texts += kind >= RL_CSV_NUMBER_LIKE;
            below[i].booleans += is_boolean(rl_csv_cell(row, i));
        }
        rows->has_uncounted_row |= numbers_counting_up(row) == 0;
        for (int i = 0; numbers > 0 && i < width; i++)
            below[i].repeats_first |= strcmp(rl_csv_cell(row, i), rl_csv_cell(first, i)) == 0;
    }
    rl_csv_close(reader);
}

/* Whether its numbers count up, as years and pandas' default names do, over unlike data. */
static bool numbers_the_columns(const rl_csv_record *first, const rows_below *below) {
    int count = numbers_counting_up(first), over_fractions = 0;
    for (int i = 0; i < first->extent; i++)
        over_fractions += rl_csv_is_number(rl_csv_kind_of(rl_csv_cell(first, i))) &&
                          below->columns[i].numbers > 0 && below->columns[i].integers == 0;
    bool is_over_index = !*rl_csv_cell(first, 0) && below->columns[0].integers > 0;
    return (count > 0 && is_over_index) || (count > 1 && over_fractions == count) ||
           (count > 2 && below->has_uncounted_row);
}

/* For each, a column that shows it, or -1. */
typedef struct evidence {
    int name, value, typo, numbers_below;
} evidence;

static evidence weigh(const rl_csv_record *first, const column_below *below) {
    evidence found = {-1, -1, -1, -1};
    for (int i = first->extent - 1; i >= 0; i--) {
        rl_csv_kind kind = rl_csv_kind_of(rl_csv_cell(first, i));
        bool is_numeric = below[i].numbers > 0 && below[i].numbers >= below[i].texts;
        if (is_numeric) found.numbers_below = i;
        if (is_numeric && kind == RL_CSV_TEXT) found.name = i;
        if (is_numeric && kind == RL_CSV_NUMBER_LIKE) found.typo = i;
        if (rl_csv_is_number(kind) || (kind >= RL_CSV_NUMBER_LIKE && below[i].repeats_first) ||
            (below[i].booleans > 0 && is_boolean(rl_csv_cell(first, i))))
            found.value = i;
    }
    return found;
}

static bool judge(const rl_csv_table *table, const rl_csv_record *first, const rows_below *below) {
    evidence found = weigh(first, below->columns);
    if (found.value < 0 && (found.name >= 0 || found.numbers_below < 0)) return true;
    int doubt = found.name >= 0 ? found.name : found.typo;
    if (doubt < 0 && numbers_the_columns(first, below)) doubt = found.value;
    /* A row of another width is reported as that, later. */
    if (doubt >= 0 && first->extent <= table->width && first->starts.count >= table->width)
        rl_csv_fail_at(table, first, doubt,
                       "could be a column's name, but the row could be data. Set the option "
                       "header to yes or no, or skip to pass over a title");
    return false;
}

bool rl_csv_has_header(const rl_csv_table *table, rl_csv_source source) {
    rl_csv_reader *reader = rl_csv_open(source);
    const rl_csv_record *first = rl_csv_next(reader);
    rows_below below = {first ? rl_calloc((size_t)first->starts.count, sizeof(column_below))
                              : NULL};
    if (below.columns) look_below(source, first, &below);
    bool is_header = below.columns && !first->flaw && judge(table, first, &below);
    free(below.columns);
    rl_csv_close(reader);
    return is_header;
}
