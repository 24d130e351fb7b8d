/* Comparing the entries of two checkpoints, or of other files of tensors. */
#include "diff/compare/contents.h"
#include "autograd/scope.h"
#include "base/shape.h"
#include "diff/compare/precision.h"
#include "io/formats.h"
#include "io/printable.h"

#include <reel/ops.h>
#include <string.h>

typedef struct named {
    const char *name; /* without the side's group */
    const rl_archive_entry *entry;
    const char *taker; /* the name in A that led to it */
} named;

typedef struct side {
    rl_archive *archive;
    RL_LIST(named) list;
} side;

/* Between the parts of a name, one format has a '/' where another has a '.'. */
static int by_parts(const void *a, const void *b) {
    const char *x = ((const named *)a)->name, *y = ((const named *)b)->name;
    for (;; x++, y++) {
        int first = *x == '/' ? '.' : *x, second = *y == '/' ? '.' : *y;
        if (first != second || !first) return first - second;
    }
}

static int by_name(const void *a, const void *b) {
    int order = by_parts(a, b);
    return order ? order : strcmp(((const named *)a)->name, ((const named *)b)->name);
}

static named *find(const side *self, const char *name) {
    if (!name || !self->list.count) return NULL;
    size_t count = (size_t)self->list.count;
    named *exact = bsearch(&(named){name}, self->list.items, count, sizeof(named), by_name);
    return exact ? exact
                 : bsearch(&(named){name}, self->list.items, count, sizeof(named), by_parts);
}

static bool is_of_model(const char *name) {
    return strncmp(name, "model", strlen("model")) == 0 && name[strlen("model")] == '/';
}

static bool has_model(const rl_archive *archive) {
    for (int i = 0; i < archive->entries.count; i++)
        if (is_of_model(archive->entries.items[i].name)) return true;
    return false;
}

/* Against a file of weights, a checkpoint stands for its model. */
static void list_entries(rl_diff *diff, side *self, const rl_archive *other) {
    const rl_archive *archive = self->archive;
    bool only_model = archive->format == &rl_checkpoint_format &&
                      other->format != archive->format && has_model(archive) && !has_model(other);
    if (only_model)
        rl_diff_add_text(&diff->remarks,
                         rl_format("Of the checkpoint, only the model's weights are compared."));
    for (int i = 0; reel_ok() && i < archive->entries.count; i++) {
        const rl_archive_entry *entry = &archive->entries.items[i];
        if (!only_model || is_of_model(entry->name))
            (void)RL_PUSH(self->list,
                          (named){entry->name + (only_model ? strlen("model/") : 0), entry});
    }
}

static double rtol_of(const rl_diff *diff) {
    double asked = diff->options.rtol;
    return asked == REEL_DIFF_AUTO ? rl_diff_precision_of(diff->options.precision).value_rtol
                                   : asked;
}

/* Counters and seeds are always exact. */
static rl_diff_measurement measure(rl_diff *diff, const reel_tensor *values,
                                   rl_diff_module *module) {
    reel_shape a = reel_shape_of(values[0]), b = reel_shape_of(values[1]);
    if (!rl_same_shape(&a, &b)) return (rl_diff_measurement){REEL_CAUSE_SHAPE};
    reel_dtype dtype = rl_diff_coarser(reel_dtype_of(values[0]), reel_dtype_of(values[1]));
    rl_diff_add_histograms(&module->cells[REEL_DIFF_START], values, 1, dtype);
    rl_diff_summary sum = rl_diff_summarise(values[0]);
    rl_diff_tolerance tolerance = {rtol_of(diff), rtol_of(diff) * sum.rms + diff->options.atol};
    if (!reel_dtype_is_float(dtype)) tolerance = (rl_diff_tolerance){0};
    rl_diff_measurement found =
        rl_diff_measure(diff->options.mode, values[0], values[1], tolerance);
    bool is_exact =
        diff->options.rtol == REEL_DIFF_AUTO && !diff->options.precision && diff->options.atol == 0;
    if (!found.cause && is_exact && reel_dtype_of(values[0]) != reel_dtype_of(values[1]))
        found.cause = REEL_CAUSE_DTYPE;
    diff->not_finite_alike += !found.cause && sum.not_finite > 0;
    return found;
}

/* Either of `a` and `b` may be NULL. */
static void compare(rl_diff *diff, const side *sides, const named *a, const named *b) {
    const char *name = (a ? a : b)->name;
    if (a && b && (!a->entry->dtype || !b->entry->dtype)) {
        rl_diff_add_text(&diff->remarks,
                         rl_format("%s is not compared: no tensor holds its type.", name));
        return;
    }
    rl_diff_module *module = rl_diff_module_at(diff, name, strlen(name));
    if (!module) return;
    rl_diff_finding finding = {{.what = name}, .position = diff->modules.count};
    if (a) finding.divergence.shape = a->entry->shape, finding.dtypes[RL_DIFF_A] = a->entry->dtype;
    if (b)
        finding.divergence.shape_in_b = b->entry->shape,
        finding.dtypes[RL_DIFF_B] = b->entry->dtype;
    rl_diff_measurement found = {a ? REEL_CAUSE_ONLY_IN_A : REEL_CAUSE_ONLY_IN_B};
    reel_scope scope = rl_scope_enter_plain(rl_cpu());
    if (a && b) {
        reel_tensor values[] = {reel_archive_read(rl_handle_of(sides[0].archive), a->entry->name),
                                reel_archive_read(rl_handle_of(sides[1].archive), b->entry->name)};
        if (b->entry->shape.rank == 2 && rl_diff_is_transposed(diff, a->name, b->name))
            values[1] = reel_transpose(values[1], 0, 1);
        if (reel_ok()) found = measure(diff, values, module);
    }
    rl_scope_leave(scope);
    rl_diff_add_outcome(diff, module, finding, &found);
}

static void compare_with_counterpart(rl_diff *diff, const side *sides, const named *own) {
    char *name = rl_diff_name_in_b(diff, own->name);
    named *other = find(&sides[RL_DIFF_B], name);
    if (other && other->taker)
        reel_fail(REEL_ERROR_ARGUMENT, "the rules for renaming give %s and %s the same name",
                  RL_PRINTABLE(other->taker), RL_PRINTABLE(own->name));
    if (other) other->taker = own->name;
    if (reel_ok() && rl_diff_is_chosen(&diff->names, own->name, name))
        compare(diff, sides, own, other);
    free(name);
}

void rl_diff_contents(rl_diff *diff) {
    if (diff->options.steps != REEL_DIFF_AUTO || diff->options.rank != REEL_DIFF_AUTO)
        reel_fail(REEL_ERROR_ARGUMENT, "steps and rank are for recordings, and %s is none",
                  diff->labels[RL_DIFF_A]);
    side sides[] = {{rl_archive_open_as(diff->labels[RL_DIFF_A], NULL)},
                    {rl_archive_open_as(diff->labels[RL_DIFF_B], NULL)}};
    side *a = &sides[RL_DIFF_A], *b = &sides[RL_DIFF_B];
    if (!a->archive || !b->archive) return;
    list_entries(diff, a, b->archive);
    list_entries(diff, b, a->archive);
    if (b->list.count) qsort(b->list.items, (size_t)b->list.count, sizeof(named), by_name);
    for (int i = 0; reel_ok() && i < a->list.count; i++)
        compare_with_counterpart(diff, sides, &a->list.items[i]);
    for (int i = 0; reel_ok() && i < b->list.count; i++) {
        const named *extra = &b->list.items[i];
        if (!extra->taker && rl_diff_is_chosen(&diff->names, NULL, extra->name))
            compare(diff, sides, NULL, extra);
    }
    free(a->list.items);
    free(b->list.items);
}
