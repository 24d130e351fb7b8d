/* Numbering text labels, in an order that does not depend on the order of the rows. */
#include "base/log.h"
#include "io/csv/spelling.h"
#include "io/csv/table.h"
#include "io/printable.h"

#include <math.h>
#include <search.h>
#include <string.h>

typedef struct known_class {
    char *name; /* borrowed from the list of names */
    int index;
    double value; /* if the name is a number, and otherwise infinity */
} known_class;

static int by_name(const void *a, const void *b) {
    return strcmp(((const known_class *)a)->name, ((const known_class *)b)->name);
}

static int by_value_and_name(const void *a, const void *b) {
    double first = ((const known_class *)a)->value, second = ((const known_class *)b)->value;
    return first != second ? (first > second) - (first < second) : by_name(a, b);
}

static void remember(rl_csv_classes *classes, int index) {
    known_class *known = rl_calloc(1, sizeof *known);
    if (!known) return;
    *known = (known_class){classes->names->items[index], index, 0};
    known_class **kept = (known_class **)tsearch(known, &classes->tree, by_name);
    RL_REQUIRE(kept, REEL_ERROR_MEMORY, "out of host memory for the names of classes");
    if (!kept || *kept != known) free(known);
}

void rl_csv_begin_classes(rl_csv_classes *classes) {
    classes->is_closed = classes->names->count > 0;
    for (int i = 0; i < classes->names->count; i++) remember(classes, i);
}

/* Why a text that has not come before cannot be a class; NULL if it can. */
static const char *objection(const rl_csv_classes *classes, const rl_csv_table *table,
                             const char *text) {
    rl_csv_kind kind = rl_csv_kind_of(text);
    if (kind == RL_CSV_EMPTY) return "is a missing label";
    if (classes->is_closed) return "is none of the classes of the dataset in classes_of";
    if (table->options->labels == REEL_LABELS_CLASSES || kind >= RL_CSV_NUMBER_LIKE) return NULL;
    if (kind == RL_CSV_MISSING)
        return "is a missing label. If it is the name of a class, set the option labels to classes";
    return "is a number, among labels that are text. If it is the name of a class, set "
           "the option labels to classes";
}

int64_t rl_csv_class_of(rl_csv_classes *classes, const rl_csv_table *table,
                        const rl_csv_record *record) {
    const known_class wanted = {.name = (char *)rl_csv_cell(record, table->y.items[0])};
    known_class *const *found = (known_class *const *)tfind(&wanted, &classes->tree, by_name);
    if (found) return (*found)->index;
    const char *problem = objection(classes, table, wanted.name);
    if (problem)
        rl_csv_fail_at(table, record, table->y.items[0], "%s", problem);
    else if (rl_names_add(classes->names, wanted.name))
        remember(classes, classes->names->count - 1);
    return classes->names->count - 1;
}

/* "Yes." beside "yes" is usually a slip, but "A" beside "a" may be meant. */
static void warn_of_twins(const rl_csv_table *table, const rl_names *names, known_class *scratch) {
    for (int i = 0; i < names->count; i++)
        scratch[i] = (known_class){rl_csv_bare_spelling(names->items[i]), i, 0};
    if (reel_ok()) qsort(scratch, (size_t)names->count, sizeof *scratch, by_name);
    for (int i = 1; reel_ok() && i < names->count; i++) {
        if (by_name(&scratch[i - 1], &scratch[i]) != 0) continue;
        rl_log(REEL_LOG_WARNING,
               "%s has the labels \"%s\" and \"%s\", which count as two classes. If that is meant, "
               "set the option labels to classes",
               table->source.file->path, RL_PRINTABLE(names->items[scratch[i - 1].index]),
               RL_PRINTABLE(names->items[scratch[i].index]));
        break;
    }
    for (int i = 0; i < names->count; i++) free(scratch[i].name);
}

static void sort_classes(const rl_csv_table *table, rl_names *names, int64_t *labels) {
    known_class *sorted = rl_calloc((size_t)names->count, sizeof *sorted);
    int *places = rl_calloc((size_t)names->count, sizeof *places);
    if (sorted && places) {
        for (int i = 0; i < names->count; i++) {
            rl_csv_number number;
            bool is_number = rl_csv_scan(names->items[i], table->decimal, &number);
            sorted[i] =
                (known_class){names->items[i], i, is_number ? rl_csv_real(&number) : INFINITY};
        }
        qsort(sorted, (size_t)names->count, sizeof *sorted, by_value_and_name);
        for (int i = 0; i < names->count; i++) {
            names->items[i] = sorted[i].name;
            places[sorted[i].index] = i;
        }
        for (int64_t row = 0; row < table->rows; row++) labels[row] = places[labels[row]];
        if (table->options->labels == REEL_LABELS_AUTO) warn_of_twins(table, names, sorted);
    }
    free(sorted);
    free(places);
}

void rl_csv_end_classes(rl_csv_classes *classes, const rl_csv_table *table, int64_t *labels) {
    tdestroy(classes->tree, free);
    if (reel_ok() && !classes->is_closed) sort_classes(table, classes->names, labels);
}
