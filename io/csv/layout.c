/* Finding the table in a file, from its first rows. Rows are passed over only as a title above a
 * header, so a wrong guess here ends in an error, not in lost data. */
#include "io/csv/table.h"

#include <string.h>

typedef struct outline {
    int64_t line;
    int cells, extent, numbers;
} outline;

typedef struct sample {
    outline rows[RL_CSV_SAMPLE_ROWS];
    int count;
    int cells, extent; /* of the usual row */
} sample;

static int likeness(const sample *rows, const outline *row) {
    int score = 0;
    for (const outline *other = rows->rows; other < rows->rows + rows->count; other++)
        if (other->cells == row->cells && other->extent == row->extent)
            score += other->numbers > 0 ? RL_CSV_SAMPLE_ROWS : 1;
    return score;
}

/* Rows with numbers count for most. A tie goes to the later row, which is less likely a title. */
static void find_usual_row(sample *rows) {
    int best = 0;
    for (int i = 0; i < rows->count; i++) {
        int score = likeness(rows, &rows->rows[i]);
        if (score < best) continue;
        best = score;
        rows->cells = rows->rows[i].cells;
        rows->extent = rows->rows[i].extent;
    }
}

static sample take_sample(rl_csv_source source) {
    sample rows = {0};
    rl_csv_reader *reader = rl_csv_open(source);
    for (const rl_csv_record *record;
         rows.count < RL_CSV_SAMPLE_ROWS && (record = rl_csv_next(reader));) {
        outline *row = &rows.rows[rows.count++];
        *row = (outline){record->line, record->starts.count, record->extent, 0};
        for (int i = 0; i < record->extent; i++)
            row->numbers += rl_csv_is_number(rl_csv_kind_of(rl_csv_cell(record, i)));
    }
    rl_csv_close(reader);
    find_usual_row(&rows);
    return rows;
}

static int numbers_in_usual_rows(const sample *rows) {
    int numbers = 0;
    for (int i = 0; i < rows->count; i++)
        if (rows->rows[i].cells == rows->cells) numbers += rows->rows[i].numbers;
    return numbers;
}

/* The one that yields most numbers. The comma comes last, since it also stands within them. */
static char likeliest_separator(rl_csv_source source, const char *decimal) {
    char best = 0;
    int best_score = -1;
    for (const char *candidate = "\t;,"; *candidate; candidate++) {
        source.separator = *candidate;
        sample rows = take_sample(source);
        int score = 2 * numbers_in_usual_rows(&rows) + (rows.cells > 1);
        if (decimal && *decimal == *candidate) score = RL_MIN(score, 1);
        if (score <= best_score) continue;
        best = *candidate;
        best_score = score;
    }
    return best;
}

static char separator_of(const rl_csv_table *table) {
    const char *given = table->options->separator;
    if (given && strcmp(given, "tab") == 0) return '\t';
    if (given) return *given;
    rl_csv_reader *reader = rl_csv_open(table->source);
    char declared = rl_csv_declared_separator(reader);
    rl_csv_close(reader);
    if (declared) return declared;
    return likeliest_separator(table->source, table->options->decimal);
}

/* The first row as wide as the table, if it has no numbers. Otherwise nothing is a title. */
static int row_below_title(const sample *rows) {
    for (int i = 0; i < rows->count; i++) {
        const outline *row = &rows->rows[i];
        if (row->extent >= rows->extent && row->extent <= rows->cells) return row->numbers ? 0 : i;
    }
    return 0;
}

static void read_header(rl_csv_table *table, rl_csv_source source) {
    rl_csv_reader *reader = rl_csv_open(source);
    const rl_csv_record *header = rl_csv_next(reader);
    if (header) table->width = RL_MAX(header->extent, 1);
    for (int i = 0; header && i < table->width; i++)
        rl_names_add(&table->names, rl_csv_cell(header, i));
    const rl_csv_record *first = rl_csv_next(reader);
    table->source.skip = first ? first->line - 1 : INT64_MAX;
    rl_csv_close(reader);
}

void rl_csv_find_layout(rl_csv_table *table) {
    table->source.separator = separator_of(table);
    sample rows = take_sample(table->source);
    table->width = 1;
    for (int i = 0; i < rows.count; i++)
        if (rows.rows[i].cells == rows.cells)
            table->width = RL_MAX(table->width, rows.rows[i].extent);
    reel_csv_header header = table->options->header;
    if (rows.count == 0 || header == REEL_HEADER_NO) return;
    rl_csv_source from_header = table->source;
    from_header.skip = rows.rows[row_below_title(&rows)].line - 1;
    if (header == REEL_HEADER_YES || rl_csv_has_header(table, from_header))
        read_header(table, from_header);
}
