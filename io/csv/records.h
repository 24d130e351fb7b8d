/* From a file's bytes to rows of cells in UTF-8, in memory that does not grow with the file. */
#ifndef RL_IO_CSV_RECORDS_H
#define RL_IO_CSV_RECORDS_H

#include "io/csv.h"

enum { RL_CSV_MAX_ROW_BYTES = 64 << 20, RL_CSV_MAX_COLUMNS = 1000000 };

typedef struct rl_csv_source {
    const rl_file *file;
    const char *encoding; /* NULL for UTF-8 */
    char separator;
    int64_t skip;       /* lines */
    const char *advice; /* for bytes that are not text; NULL for what suits a table */
} rl_csv_source;

typedef struct rl_csv_record {
    int64_t line;        /* on which it begins, from 1 */
    RL_LIST(char) text;  /* the cells, without quotes or spaces around them, each ended by a zero */
    RL_LIST(int) starts; /* of each cell in `text` */
    int extent;          /* the cells up to the last one that is not empty */
    const char *flaw;    /* what is wrong with its quotes, or NULL; a wrong separator causes that */
    int flaw_column;
} rl_csv_record;

static inline const char *rl_csv_cell(const rl_csv_record *record, int column) {
    return column < record->starts.count ? record->text.items + record->starts.items[column] : "";
}

typedef struct rl_csv_reader rl_csv_reader;

/* The other calls accept the NULL that a failure gives. */
rl_csv_reader *rl_csv_open(rl_csv_source source);
/* The separator that a first line such as Excel's "sep=;" declares, or 0. That line is skipped. */
char rl_csv_declared_separator(const rl_csv_reader *reader);
/* The next row that is not blank, valid until the next call. NULL at the end or on failure. */
const rl_csv_record *rl_csv_next(rl_csv_reader *reader);
void rl_csv_close(rl_csv_reader *reader);

#endif
