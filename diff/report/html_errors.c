/* Charts of the relative error, on a logarithmic axis with a row below it for 0 and a row above it
 * for what has no size, such as NaN. */
#include "diff/report/html.h"

#include <inttypes.h>
#include <math.h>
#include <string.h>

enum { WIDTH = 1100, LEFT = 56, RIGHT = 24, TOP = 14, PLOT = 200, GAP = 18, BOTTOM = 34 };
enum { HEIGHT = TOP + GAP + PLOT + GAP + BOTTOM, MOST_LABELS = 10, MOST_DECADES = 20 };

typedef struct chart {
    FILE *out;
    int least, most; /* exponents of ten */
    int64_t columns;
} chart;

static chart chart_for(const rl_diff_page *page, int64_t columns) {
    double least = INFINITY, most = 0;
    for (const rl_diff_module *m = page->diff->root; m; m = rl_diff_next_module(m))
        for (const rl_diff_cell *cell = m->cells; cell < m->cells + RL_DIFF_PHASES; cell++)
            for (int step = 0; step < cell->error_by_step.count; step++) {
                double error = cell->error_by_step.items[step];
                if (error <= 0 || isinf(error)) continue;
                least = fmin(least, error);
                most = fmax(most, error);
            }
    if (most == 0) return (chart){page->out, -8, 0, columns};
    int top = (int)floor(log10(most)) + 1, bottom = (int)floor(log10(least));
    return (chart){page->out, RL_MAX(bottom, top - MOST_DECADES), top, columns};
}

static double x_of(const chart *self, int64_t column) {
    return LEFT + (WIDTH - LEFT - RIGHT) * ((double)column + 0.5) / (double)self->columns;
}

/* Where there is room, the phases stand side by side, so that none hides another. */
static double x_of_phase(const chart *self, int64_t column, int phase) {
    return x_of(self, column) + (phase - 1.5) * fmin((x_of(self, 1) - x_of(self, 0)) / 5, 6);
}

static double y_of(const chart *self, double error) {
    if (error == 0) return TOP + GAP + PLOT + GAP;
    if (isinf(error)) return TOP;
    return TOP + GAP + PLOT * fmin((self->most - log10(error)) / (self->most - self->least), 1);
}

static void put_level(const chart *self, double error, const char *label) {
    double y = y_of(self, error);
    fprintf(self->out,
            "<path class=grid d='M%d %.1fH%d'/><text x=%d y=%.1f text-anchor=end>%s</text>\n", LEFT,
            y, WIDTH - RIGHT, LEFT - 6, y + 4, label);
}

static void begin(const chart *self, const char *title) {
    fprintf(self->out, "<svg class=wide viewBox='0 0 %d %d' role=img aria-label='%s'>\n", WIDTH,
            HEIGHT, title);
    put_level(self, 0, "0");
    put_level(self, INFINITY, "&infin;");
    int stride = (int)rl_ceil_div(self->most - self->least, MOST_LABELS);
    for (int exponent = self->most; exponent >= self->least; exponent -= stride) {
        char label[16];
        snprintf(label, sizeof label, "1e%d", exponent);
        put_level(self, pow(10, exponent), label);
    }
}

static void begin_label(const chart *self, int64_t column) {
    double x = x_of(self, column);
    fprintf(self->out, "<path class=grid d='M%.1f %dv%d'/><text x=%.1f y=%d text-anchor=%s>", x,
            TOP, HEIGHT - BOTTOM - TOP + 6, x, HEIGHT - 12, x > WIDTH - 70 ? "end" : "middle");
}

static void put_point(const chart *self, int64_t column, double error, int phase, bool diverged) {
    fprintf(self->out, "<circle class='p%d%s' cx=%.1f cy=%.1f r=%s>", phase, diverged ? " bad" : "",
            x_of_phase(self, column, phase), y_of(self, error), self->columns > 200 ? "2" : "3.5");
}

/* A long path is told by its end. */
static void put_path_label(const chart *self, int64_t column, const char *path) {
    enum { ROOM = 15 };
    size_t length = strlen(path);
    const char *tail = length > ROOM ? path + length - ROOM : path;
    while ((*tail & 0xC0) == 0x80) tail++;
    begin_label(self, column);
    if (tail > path) fputs("&hellip;", self->out);
    rl_html_text(self->out, tail);
    fputs("</text>\n", self->out);
}

static void put_module(const rl_diff_page *page, const chart *self, const rl_diff_module *module,
                       int64_t column) {
    fprintf(self->out, "<a href='#m%d'>", module->number);
    for (int phase = 0; phase < RL_DIFF_PHASES; phase++) {
        rl_diff_view view = rl_diff_view_of(&page->firsts, module, phase);
        if (view.error < 0) continue;
        if (page->diff->is_of_runs && view.is_first)
            fprintf(self->out, "<circle class='p%d ring' cx=%.1f cy=%.1f r='8'/>", phase,
                    x_of_phase(self, column, phase), y_of(self, view.error));
        put_point(self, column, view.error, phase, view.has_diverged);
        fputs("<title>", self->out);
        rl_html_text(self->out, rl_diff_path_shown(module->path));
        fprintf(self->out, ", %s: %.2g</title></circle>", rl_html_phase_name(page, phase),
                view.error);
    }
    fputs("</a>\n", self->out);
}

/* A module comes after its children, as its output does. Returns the next column. */
static int64_t put_subtree(const rl_diff_page *page, const chart *self,
                           const rl_diff_module *module, int64_t column) {
    for (const rl_diff_module *child = module->first_child; child; child = child->next_sibling)
        column = put_subtree(page, self, child, column);
    int64_t stride = rl_ceil_div(self->columns, MOST_LABELS - 1);
    if (column % stride == stride / 2)
        put_path_label(self, column, rl_diff_path_shown(module->path));
    put_module(page, self, module, column);
    return column + 1;
}

void rl_html_error_by_depth(const rl_diff_page *page) {
    chart self = chart_for(page, page->diff->modules.count);
    begin(&self, "Error by depth");
    put_subtree(page, &self, page->diff->root, 0);
    fputs("</svg>\n", page->out);
}

/* Negative if nothing was compared. */
static double largest_in_step(const rl_diff *diff, int phase, int64_t step) {
    double largest = -1;
    for (int i = 0; i < diff->modules.count; i++) {
        const rl_diff_cell *cell = &diff->modules.items[i]->cells[phase];
        if (step < cell->error_by_step.count)
            largest = fmax(largest, cell->error_by_step.items[step]);
    }
    return largest;
}

void rl_html_error_by_step(const rl_diff_page *page) {
    chart self = chart_for(page, page->diff->steps);
    begin(&self, "Error by step");
    for (int64_t step = 0; step < self.columns; step += rl_ceil_div(self.columns, MOST_LABELS)) {
        begin_label(&self, step);
        fprintf(self.out, "%" PRId64 "</text>\n", step);
    }
    for (int phase = 0; phase < RL_DIFF_PHASES; phase++)
        for (int64_t step = 0; step < self.columns; step++) {
            const rl_diff_finding *first = page->firsts.of[phase];
            double error = largest_in_step(page->diff, phase, step);
            if (error < 0) continue;
            put_point(&self, step, error, phase, first && step >= first->divergence.step);
            fprintf(self.out, "<title>step %" PRId64 ", %s: %.2g</title></circle>\n", step,
                    rl_html_phase_name(page, phase), error);
        }
    fputs("</svg>\n", page->out);
}
