/* Reading a table in two passes. The first counts the rows and the kinds of cell in each column,
 * which settle the decimal mark and the labels. The second fills tensors of the right size. */
#include "io/csv/table.h"

#include "autograd/tensor.h"
#include "base/ascii.h"
#include "base/shape.h"
#include "io/printable.h"

#include <inttypes.h>
#include <stdarg.h>
#include <string.h>

void rl_csv_fail_at(const rl_csv_table *table, const rl_csv_record *record, int column,
                    const char *format, ...) {
    char problem[512], cell[64];
    va_list arguments;
    va_start(arguments, format);
    vsnprintf(problem, sizeof problem, format, arguments);
    va_end(arguments);
    const char *name = column < table->names.count ? table->names.items[column] : "";
    reel_fail(REEL_ERROR_FORMAT, "%s, line %" PRId64 ", column %d%s%s%s: \"%s\" %s",
              table->source.file->path, record->line, column + 1, *name ? " (" : "",
              RL_PRINTABLE(name), *name ? ")" : "",
              reel_printable(rl_csv_cell(record, column), cell, sizeof cell), problem);
}

static bool is_separator(const char *text) {
    return strcmp(text, "tab") == 0 || (strlen(text) == 1 && strchr(",;\t|: ^~", *text));
}

static bool is_filler(const char *text, reel_dtype dtype) {
    rl_csv_number number;
    if (!rl_csv_scan(text, '.', &number)) return dtype != REEL_I64 && rl_is_word(text, "nan");
    return !number.is_grouped && (dtype != REEL_I64 || rl_csv_integer(&number, &(int64_t){0}));
}

static bool check_options(const reel_csv_options *given) {
    const char *decimal = given->decimal;
    reel_dtype dtype = given->dtype;
    return RL_REQUIRE(dtype == REEL_F32 || dtype == REEL_F64 || dtype == REEL_I64, REEL_ERROR_DTYPE,
                      "a table is read as f32, f64 or i64, not as %s", reel_dtype_name(dtype)) &&
           RL_REQUIRE(!given->separator || is_separator(given->separator), REEL_ERROR_ARGUMENT,
                      "the separator must be tab, a space or one of ,;|:^~ and not \"%s\"",
                      RL_PRINTABLE(given->separator)) &&
           RL_REQUIRE(!decimal || strcmp(decimal, ".") == 0 || strcmp(decimal, ",") == 0,
                      REEL_ERROR_ARGUMENT, "the decimal mark must be \".\" or \",\", not \"%s\"",
                      RL_PRINTABLE(decimal)) &&
           RL_REQUIRE(!given->missing || is_filler(given->missing, dtype), REEL_ERROR_ARGUMENT,
                      "the option missing must be a number for %s, not \"%s\"",
                      reel_dtype_name(dtype), RL_PRINTABLE(given->missing)) &&
           RL_REQUIRE(!given->encoding || (*given->encoding && !strchr(given->encoding, '/')),
                      REEL_ERROR_ARGUMENT, "\"%s\" is not the name of an encoding",
                      RL_PRINTABLE(given->encoding)) &&
           RL_REQUIRE(given->skip >= 0, REEL_ERROR_ARGUMENT, "skip must not be negative") &&
           RL_REQUIRE((unsigned)given->header <= REEL_HEADER_NO &&
                          (unsigned)given->labels <= REEL_LABELS_NUMBERS,
                      REEL_ERROR_ARGUMENT, "header or labels is none of its constants") &&
           RL_REQUIRE(given->y || (!given->labels && !given->classes_of), REEL_ERROR_ARGUMENT,
                      "labels and classes_of need y, to choose their column");
}

static const rl_csv_record *next_row(const rl_csv_table *table, rl_csv_reader *reader) {
    const rl_csv_record *row = rl_csv_next(reader);
    if (!row) return NULL;
    int cells = row->extent > table->width ? row->extent : RL_MIN(row->starts.count, table->width);
    if (row->flaw)
        reel_fail(REEL_ERROR_FORMAT, "%s, line %" PRId64 ", column %d: %s",
                  table->source.file->path, row->line, row->flaw_column + 1, row->flaw);
    else if (cells != table->width)
        reel_fail(REEL_ERROR_FORMAT,
                  "%s, line %" PRId64 ", column %d: the row has %d cell%s, but the %s has %d%s",
                  table->source.file->path, row->line, RL_MIN(cells, table->width) + 1, cells,
                  cells == 1 ? "" : "s", table->names.count ? "header" : "table", table->width,
                  table->rows > 0 ? ""
                                  : ". Set the option skip to pass over a title, or decimal or "
                                    "separator if the cells are split wrongly");
    return reel_ok() ? row : NULL;
}

static void survey(rl_csv_table *table) {
    table->tallies = rl_calloc((size_t)table->width, sizeof *table->tallies);
    rl_csv_reader *reader = table->tallies ? rl_csv_open(table->source) : NULL;
    for (const rl_csv_record *row; reader && (row = next_row(table, reader)); table->rows++)
        for (int i = 0; i < table->width; i++)
            table->tallies[i][rl_csv_kind_of(rl_csv_cell(row, i))]++;
    rl_csv_close(reader);
    RL_REQUIRE(table->rows > 0, REEL_ERROR_FORMAT, "%s has no rows of data",
               table->source.file->path);
}

/* Where numbers and text are mixed, the fewer are taken for the mistake, and reported. */
static bool has_classes(const rl_csv_table *table) {
    const reel_csv_options *options = table->options;
    if (options->labels == REEL_LABELS_CLASSES || options->classes_of)
        return RL_REQUIRE(table->y.count == 1 && options->labels != REEL_LABELS_NUMBERS,
                          REEL_ERROR_ARGUMENT,
                          "classes need one column for y, and labels that are not numbers");
    if (table->y.count != 1 || options->labels == REEL_LABELS_NUMBERS) return false;
    const int64_t *seen = table->tallies[table->y.items[0]];
    return seen[RL_CSV_TEXT] > rl_csv_numbers_in(seen) + seen[RL_CSV_NUMBER_LIKE];
}

typedef struct target {
    const rl_csv_columns *columns;
    const char *missing;
    reel_dtype dtype;
    void *data;
} target;

static reel_tensor allocate(target *to, reel_shape shape) {
    reel_tensor tensor = rl_empty(to->dtype, rl_row_major(&shape));
    to->data = rl_read(tensor).data;
    return tensor;
}

static void store_row(const rl_csv_table *table, const rl_csv_record *row, int64_t index,
                      const target *to) {
    int count = to->columns->count;
    for (int i = 0; i < count; i++)
        rl_csv_store(table, row, to->columns->items[i], to->missing, to->dtype, to->data,
                     index * count + i);
}

static void fill(const rl_csv_table *table, const target *x, const target *y,
                 rl_csv_classes *classes) {
    rl_csv_reader *reader = rl_csv_open(table->source);
    int64_t index = 0;
    for (const rl_csv_record *row; index < table->rows && (row = next_row(table, reader));
         index++) {
        store_row(table, row, index, x);
        if (classes)
            ((int64_t *)y->data)[index] = rl_csv_class_of(classes, table, row);
        else
            store_row(table, row, index, y);
    }
    RL_REQUIRE(index == table->rows && !rl_csv_next(reader), REEL_ERROR_IO,
               "%s changed while it was read", table->source.file->path);
    rl_csv_close(reader);
}

static bool has_integer_labels(const rl_csv_table *table) {
    return table->y.count == 1 && table->options->labels == REEL_LABELS_AUTO &&
           table->tallies[table->y.items[0]][RL_CSV_INTEGER] == table->rows;
}

static void read_values(const rl_csv_table *table, rl_csv_contents *contents) {
    bool is_classes = has_classes(table);
    reel_dtype dtype = table->options->dtype;
    target x = {&table->x, table->options->missing, dtype},
           y = {&table->y, NULL, is_classes || has_integer_labels(table) ? REEL_I64 : dtype};
    contents->x = allocate(&x, REEL_SHAPE(table->rows, table->x.count));
    if (table->y.count > 0)
        contents->y = allocate(&y, table->y.count == 1 ? REEL_SHAPE(table->rows)
                                                       : REEL_SHAPE(table->rows, table->y.count));
    if (!reel_ok()) return;
    rl_csv_classes classes = {&contents->classes};
    if (is_classes) rl_csv_begin_classes(&classes);
    fill(table, &x, &y, is_classes ? &classes : NULL);
    if (is_classes) rl_csv_end_classes(&classes, table, y.data);
}

void rl_csv_read(const rl_file *file, const reel_csv_options *options, rl_csv_contents *contents) {
    rl_csv_table table = {options, {file, options->encoding, .skip = options->skip}};
    if (check_options(options)) rl_csv_find_layout(&table);
    if (reel_ok()) survey(&table);
    if (reel_ok()) rl_csv_choose_columns(&table);
    if (reel_ok()) rl_csv_choose_decimal(&table);
    if (reel_ok()) read_values(&table, contents);
    rl_names_free(&table.names);
    free(table.tallies);
    free(table.x.items);
    free(table.y.items);
}
