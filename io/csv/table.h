/* What is known of a table while it is read, and the steps that find it out. */
#ifndef RL_IO_CSV_TABLE_H
#define RL_IO_CSV_TABLE_H

#include "io/csv/cell.h"
#include "io/csv/records.h"

typedef RL_LIST(int) rl_csv_columns;
typedef int64_t rl_csv_tally[RL_CSV_KINDS];

typedef struct rl_csv_table {
    const reel_csv_options *options;
    /* From the first rows: */
    rl_csv_source source; /* it skips to the first row of data */
    int width;
    rl_names names; /* none without a header */
    /* From all rows: */
    int64_t rows;
    rl_csv_tally *tallies; /* for each column */
    rl_csv_columns x, y;
    char decimal;
    bool decimal_is_known, groups_are_known; /* what settles 1,234 */
} rl_csv_table;

/* layout.c: the separator, where the data begins, its width and its header. */
void rl_csv_find_layout(rl_csv_table *table);
/* header.c: whether the first row of `source` names the columns. It fails if that is in doubt. */
bool rl_csv_has_header(const rl_csv_table *table, rl_csv_source source);
enum { RL_CSV_SAMPLE_ROWS = 100 }; /* that those two look at */

/* columns.c: x and y. */
void rl_csv_choose_columns(rl_csv_table *table);

/* values.c: the decimal mark, and then a cell's value as element `index` of `data`. */
void rl_csv_choose_decimal(rl_csv_table *table);
void rl_csv_store(const rl_csv_table *table, const rl_csv_record *record, int column,
                  const char *missing, reel_dtype dtype, void *data, int64_t index);

/* classes.c: text labels, numbered as they come and then in order. Zero it, but for `names`. */
typedef struct rl_csv_classes {
    rl_names *names;
    void *tree;
    bool is_closed; /* the names were given */
} rl_csv_classes;
void rl_csv_begin_classes(rl_csv_classes *classes);
int64_t rl_csv_class_of(rl_csv_classes *classes, const rl_csv_table *table,
                        const rl_csv_record *record);
void rl_csv_end_classes(rl_csv_classes *classes, const rl_csv_table *table, int64_t *labels);

/* Fails with `PATH, line 3, column 2 (NAME): "CELL" ...`. */
void rl_csv_fail_at(const rl_csv_table *table, const rl_csv_record *record, int column,
                    const char *format, ...) REEL_PRINTF(4, 5);

static inline int64_t rl_csv_numbers_in(const rl_csv_tally tally) {
    int64_t count = 0;
    for (rl_csv_kind kind = 0; rl_csv_is_number(kind); kind++) count += tally[kind];
    return count;
}

#endif
