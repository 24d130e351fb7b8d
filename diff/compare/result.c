#include "diff/compare/result.h"

#include "diff/compare/precision.h"
#include "io/pieces.h"

#include <math.h>
#include <search.h>
#include <string.h>

enum { MAX_DEPTH = 200 };

static int by_path(const void *a, const void *b) {
    return strcmp(((const rl_diff_module *)a)->path, ((const rl_diff_module *)b)->path);
}

static bool check_memory(const void *node) {
    return RL_REQUIRE(node, REEL_ERROR_MEMORY, "out of memory for a comparison");
}

static void adopt(rl_diff_module *parent, rl_diff_module *child) {
    child->parent = parent;
    child->depth = parent->depth + 1;
    *(parent->last_child ? &parent->last_child->next_sibling : &parent->first_child) = child;
    parent->last_child = child;
}

/* Takes `path`. */
static rl_diff_module *find_or_add(rl_diff *self, rl_diff_module *parent, char *path) {
    void *node = path ? tfind(&(rl_diff_module){path}, &self->modules_by_path, by_path) : NULL;
    rl_diff_module *module = path && !node ? rl_calloc(1, sizeof *module) : NULL;
    if (!module || !RL_PUSH(self->modules, module)) {
        free(module);
        free(path);
        return node ? *(rl_diff_module **)node : NULL;
    }
    module->path = path;
    module->number = self->modules.count - 1;
    module->name = parent && *parent->path ? path + strlen(parent->path) + 1 : path;
    if (parent) adopt(parent, module);
    return check_memory(tsearch(module, &self->modules_by_path, by_path)) ? module : NULL;
}

rl_diff_module *rl_diff_module_at(rl_diff *diff, const char *path, size_t length) {
    if (!diff->root) diff->root = find_or_add(diff, NULL, rl_format("%s", ""));
    const char *separators = diff->is_of_runs ? "." : "./";
    rl_diff_module *module = diff->root;
    for (size_t end = 1; module && end <= length; end++)
        if (end == length || (strchr(separators, path[end]) && module->depth < MAX_DEPTH))
            module = find_or_add(diff, module, rl_format("%.*s", (int)end, path));
    return reel_ok() ? module : NULL;
}

const rl_diff_module *rl_diff_next_module(const rl_diff_module *module) {
    if (module->first_child) return module->first_child;
    while (module && !module->next_sibling) module = module->parent;
    return module ? module->next_sibling : NULL;
}

static int by_text(const void *a, const void *b) { return strcmp(a, b); }

void rl_diff_add_text(rl_diff_texts *texts, char *text) {
    if (!text || tfind(text, &texts->known, by_text) || !RL_PUSH(texts->list, text))
        free(text);
    else
        check_memory(tsearch(text, &texts->known, by_text));
}

void rl_diff_add_histograms(rl_diff_cell *cell, const reel_tensor *values, double scale,
                            reel_dtype format) {
    if (!reel_dtype_is_float(format)) return;
    if (!cell->histograms) cell->histograms = rl_calloc(RL_DIFF_SIDES, sizeof *cell->histograms);
    cell->format = rl_diff_coarser(cell->format, format);
    for (int side = 0; cell->histograms && side < RL_DIFF_SIDES; side++)
        rl_diff_add_to_histogram(&cell->histograms[side], values[side], scale);
}

static bool comes_before(const rl_diff_finding *x, const rl_diff_finding *y) {
    if (!y) return true;
    if (x->divergence.step != y->divergence.step) return x->divergence.step < y->divergence.step;
    return x->position < y->position;
}

static void keep_if_first(rl_diff_cell *cell, rl_diff_finding finding) {
    if (!comes_before(&finding, cell->first)) return;
    if (!cell->first) cell->first = rl_calloc(1, sizeof finding);
    if (!cell->first) return;
    free((char *)cell->first->divergence.what);
    finding.divergence.what = rl_format("%s", finding.divergence.what);
    *cell->first = finding;
}

static void note_error(rl_diff_cell *cell, int64_t step, const rl_diff_measurement *measured) {
    bool has_size = measured->cause == REEL_CAUSE_NONE || measured->cause == REEL_CAUSE_VALUES;
    double error =
        has_size && !isnan(measured->relative_error) ? measured->relative_error : INFINITY;

    cell->share = fmax(cell->share, has_size ? measured->share : INFINITY);
    while (cell->error_by_step.count <= step)
        if (!RL_PUSH(cell->error_by_step, -1)) return;
    cell->error_by_step.items[step] = fmax(cell->error_by_step.items[step], error);
}

void rl_diff_add_outcome(rl_diff *diff, rl_diff_module *module, rl_diff_finding finding,
                         const rl_diff_measurement *measured) {
    if (!module || !reel_ok()) return;
    reel_divergence *found = &finding.divergence;
    rl_diff_cell *cell = &module->cells[found->phase];
    bool is_paired = measured->cause < REEL_CAUSE_ONLY_IN_A;
    diff->compared += is_paired;
    cell->compared += is_paired;
    note_error(cell, found->step, measured);
    if (!measured->cause) return;
    diff->diverged++;
    cell->diverged++;
    found->cause = measured->cause;
    finding.module = module;
    found->module = module->path;
    found->count = measured->count;
    if (measured->count && measured->place >= 0)
        found->index = rl_box_at(&found->shape, measured->place, 1).start;
    found->a = measured->a;
    found->b = measured->b;
    found->error = measured->error;
    found->allowed = measured->allowed;
    found->relative_error = measured->relative_error;
    keep_if_first(cell, finding);
}

const rl_diff_finding *rl_diff_first_finding(const rl_diff *diff, reel_diff_phase phase) {
    const rl_diff_finding *first = NULL;
    for (int i = 0; i < diff->modules.count; i++)
        for (int each = 0; each < RL_DIFF_PHASES; each++) {
            const rl_diff_finding *own = diff->modules.items[i]->cells[each].first;
            bool is_wanted = phase == REEL_DIFF_ANY_PHASE || each == (int)phase;
            if (own && is_wanted && comes_before(own, first)) first = own;
        }
    return first;
}

static void leave_alone(void *key) { (void)key; }

static void free_texts(rl_diff_texts *texts) {
    tdestroy(texts->known, leave_alone);
    rl_names_free(&texts->list);
}

static void free_module(rl_diff_module *module) {
    for (rl_diff_cell *cell = module->cells; cell < module->cells + RL_DIFF_PHASES; cell++) {
        if (cell->first) free((char *)cell->first->divergence.what);
        free(cell->first);
        free(cell->error_by_step.items);
        free(cell->histograms);
    }
    free(module->path);
    free(module->kind);
    free(module);
}

static void destroy(void *object) {
    rl_diff *self = object;
    rl_diff_names_free(&self->names);
    for (int side = 0; side < RL_DIFF_SIDES; side++) {
        free(self->labels[side]);
        free_texts(&self->unpaired[side]);
    }
    free_texts(&self->remarks);
    tdestroy(self->modules_by_path, leave_alone);
    for (int i = 0; i < self->modules.count; i++) free_module(self->modules.items[i]);
    free((void *)self->modules.items);
}

const rl_class rl_diff_class = {"comparison", destroy};
