/* The report as text. Names come last in a row, so that a long one leaves the columns straight, and
 * the verdict last of all, where a terminal leaves it in view. */
#include "diff/report/report.h"

#include <string.h>

enum { MOST_UNPAIRED = 20 };

typedef struct page {
    const rl_diff *diff;
    FILE *out;
    const char *bad, *good, *plain; /* escape codes, or "" */
    rl_diff_firsts firsts;
} page;

/* Takes `text`. */
static void put(const page *self, const char *before, char *text, const char *after) {
    fprintf(self->out, "%s%s%s", before, RL_DIFF_SHOWN(text), after);
    free(text);
}

static void put_cell(const page *self, rl_diff_view view) {
    char text[16] = "-";
    if (view.error >= 0) snprintf(text, sizeof text, view.error == 0 ? "0" : "%.1e", view.error);
    if (view.has_diverged)
        fprintf(self->out, "%s%8s!%s ", self->bad, text, self->plain);
    else
        fprintf(self->out, "%8s  ", text);
}

static void put_module(const page *self, const rl_diff_module *module) {
    for (int phase = 0; phase < RL_DIFF_PHASES; phase++)
        put_cell(self, rl_diff_view_of(&self->firsts, module, phase));
    fprintf(self->out, "%*s%s", 2 * module->depth, "",
            RL_DIFF_SHOWN(module->parent ? module->name : rl_diff_path_shown("")));
    if (module->kind) fprintf(self->out, " (%s)", RL_DIFF_SHOWN(module->kind));
    if (module->only_in) fprintf(self->out, "  [only in %c]", module->only_in);
    for (int phase = 0; phase < RL_DIFF_PHASES; phase++)
        if (rl_diff_view_of(&self->firsts, module, phase).is_first)
            fprintf(self->out, "  %s<- first %s%s", self->bad,
                    rl_diff_phase_name((reel_diff_phase)phase), self->plain);
    fputc('\n', self->out);
}

static void put_tree(const page *self) {
    fprintf(self->out, "\nLargest relative error%s; ! is beyond the tolerance\n",
            rl_diff_steps_in_view(self->diff, (char[40]){0}));
    for (int phase = 0; phase < RL_DIFF_PHASES; phase++)
        fprintf(self->out, "%8s  ", rl_diff_phase_name((reel_diff_phase)phase));
    fputs("module\n", self->out);
    for (const rl_diff_module *m = self->diff->root; m; m = rl_diff_next_module(m))
        put_module(self, m);
}

static void put_unpaired(const page *self, int side) {
    const rl_diff_texts *texts = &self->diff->unpaired[side];
    if (texts->list.count) fprintf(self->out, "\nOnly in %c, and not compared:\n", "AB"[side]);
    for (int i = 0; i < RL_MIN(texts->list.count, MOST_UNPAIRED); i++)
        fprintf(self->out, "  %s\n", RL_DIFF_SHOWN(texts->list.items[i]));
    if (texts->list.count > MOST_UNPAIRED)
        fprintf(self->out, "  and %d more, which the other reports list\n",
                texts->list.count - MOST_UNPAIRED);
}

static void put_first(const page *self, const rl_diff_finding *first) {
    fprintf(self->out, "\nFirst %s: ", rl_diff_phase_name(first->divergence.phase));
    put(self, "", rl_diff_whereabouts(self->diff, first),
        first == self->firsts.of_all ? "\n" : " (it may follow from an earlier one)\n");
    fprintf(self->out, "  %s: ", RL_DIFF_SHOWN(first->divergence.what));
    char *size = rl_diff_explanation(self->diff, first), *place = size ? strstr(size, "; ") : NULL;
    if (place) *place = '\0';
    fprintf(self->out, "%s%s%s\n", size ? size : "", place ? "\n  " : "", place ? place + 2 : "");
    free(size);
}

static void put_entries(const page *self, const char *heading, reel_diff_cause least,
                        reel_diff_cause most) {
    for (const rl_diff_module *m = self->diff->root; m; m = rl_diff_next_module(m)) {
        const rl_diff_finding *own = m->cells[REEL_DIFF_START].first;
        if (!own || own->divergence.cause < least || own->divergence.cause > most) continue;
        fprintf(self->out, "%s  %s", heading, RL_DIFF_SHOWN(m->path));
        if (least < REEL_CAUSE_ONLY_IN_A) put(self, ": ", rl_diff_explanation(self->diff, own), "");
        fputc('\n', self->out);
        heading = "";
    }
}

static void put_note(void *context, const char *note) {
    fprintf(((const page *)context)->out, "Note: %s\n", RL_DIFF_SHOWN(note));
}

void rl_diff_write_text(const rl_diff *diff, FILE *out, bool in_colour) {
    page self = {diff,
                 out,
                 in_colour ? "\x1b[1;31m" : "",
                 in_colour ? "\x1b[1;32m" : "",
                 in_colour ? "\x1b[0m" : "",
                 rl_diff_firsts_of(diff)};
    for (int side = 0; side < RL_DIFF_SIDES; side++)
        fprintf(out, "%c: %s\n", "AB"[side], RL_DIFF_SHOWN(diff->labels[side]));
    if (diff->is_of_runs) {
        put_tree(&self);
        for (int side = 0; side < RL_DIFF_SIDES; side++) put_unpaired(&self, side);
        for (int phase = 0; phase < RL_DIFF_PHASES; phase++)
            if (self.firsts.of[phase]) put_first(&self, self.firsts.of[phase]);
    } else {
        put_entries(&self, "\nDifferent:\n", REEL_CAUSE_VALUES, REEL_CAUSE_NOT_FINITE);
        put_entries(&self, "\nMisshapen:\n", REEL_CAUSE_SHAPE, REEL_CAUSE_SHAPE);
        put_entries(&self, "\nOf another dtype:\n", REEL_CAUSE_DTYPE, REEL_CAUSE_DTYPE);
        put_entries(&self, "\nMissing from B:\n", REEL_CAUSE_ONLY_IN_A, REEL_CAUSE_ONLY_IN_A);
        put_entries(&self, "\nExtra in B:\n", REEL_CAUSE_ONLY_IN_B, REEL_CAUSE_ONLY_IN_B);
    }
    put(&self, "\n", rl_diff_extent(diff), "\n");
    rl_diff_each_note(diff, put_note, &self);
    put(&self, diff->diverged ? self.bad : self.good, rl_diff_verdict(diff), self.plain);
    fputc('\n', out);
}
