/* The report as one HTML page. */
#include "diff/report/html.h"

#include "diff/report/html_style.h"

#include <string.h>

void rl_html_text(FILE *out, const char *text) {
    for (const char *at = RL_DIFF_SHOWN(text); *at; at++)
        if (strchr("<>&\"'", *at))
            fprintf(out, "&#%d;", *at);
        else
            fputc(*at, out);
}

const char *rl_html_phase_name(const rl_diff_page *page, int phase) {
    return page->diff->is_of_runs ? rl_diff_phase_name((reel_diff_phase)phase) : "contents";
}

static int phases_of(const rl_diff_page *page) {
    return page->diff->is_of_runs ? RL_DIFF_PHASES : 1;
}

static void put(FILE *out, const char *before, const char *text, const char *after) {
    fputs(before, out);
    rl_html_text(out, text);
    fputs(after, out);
}

static void put_and_free(FILE *out, const char *before, char *text, const char *after) {
    put(out, before, text, after);
    free(text);
}

static void put_note(void *out, const char *note) { put(out, "<p><b>Note:</b> ", note, "</p>\n"); }

static void put_first(const rl_diff_page *page, const rl_diff_finding *first) {
    reel_diff_phase phase = first->divergence.phase;
    fprintf(page->out, "<div class='first p%d'><b>First %s:</b> <span><a href='#m%d'>", (int)phase,
            rl_diff_phase_name(phase), first->module->number);
    put_and_free(page->out, "", rl_diff_whereabouts(page->diff, first), "</a>");
    if (first != page->firsts.of_all)
        fputs(" <small>may follow from an earlier one</small>", page->out);
    put(page->out, "<br>", first->divergence.what, ": ");
    put_and_free(page->out, "", rl_diff_explanation(page->diff, first), "</span></div>\n");
}

static void put_summary(const rl_diff_page *page) {
    const rl_diff *diff = page->diff;
    put_and_free(page->out, diff->diverged ? "<h1 class=bad>" : "<h1>", rl_diff_verdict(diff),
                 "</h1>\n");
    put(page->out, "<p><b>A:</b> ", diff->labels[RL_DIFF_A], "<br>");
    put(page->out, "<b>B:</b> ", diff->labels[RL_DIFF_B], "</p>\n");
    put_and_free(page->out, "<p>", rl_diff_extent(diff), "</p>\n");
    for (int phase = 0; diff->is_of_runs && phase < RL_DIFF_PHASES; phase++)
        if (page->firsts.of[phase]) put_first(page, page->firsts.of[phase]);
    rl_diff_each_note(diff, put_note, page->out);
    for (int side = 0; side < RL_DIFF_SIDES; side++) {
        const rl_diff_texts *texts = &diff->unpaired[side];
        if (!texts->list.count) continue;
        fprintf(page->out, "<details%s><summary>Only in %c, and not compared: %d</summary><ul>\n",
                texts->list.count <= 5 ? " open" : "", "AB"[side], texts -> list.count);
        for (int i = 0; i < texts->list.count; i++)
            put(page->out, "<li>", texts->list.items[i], "\n");
        fputs("</ul></details>\n", page->out);
    }
}

static void put_charts(const rl_diff_page *page) {
    FILE *out = page->out;
    fprintf(out, "<h2>Error by %s%s</h2><p class=key>", page->diff->is_of_runs ? "depth" : "entry",
            rl_diff_steps_in_view(page->diff, (char[40]){0}));
    for (int phase = 0; page->diff->is_of_runs && phase < RL_DIFF_PHASES; phase++)
        fprintf(out, "<b class=p%d>&#9679; %s</b> &nbsp;", phase, rl_html_phase_name(page, phase));
    fprintf(
        out,
        "The largest rms(A &minus; B) / rms(A). A filled point is beyond the tolerance%s.</p>\n",
        page->diff->is_of_runs ? ", and a ring marks the first" : "");
    rl_html_error_by_depth(page);
    if (page->diff->steps > 1) {
        fputs(
            "<h2>Error by step</h2><p class=key>The largest of any module. Points are filled from "
            "the first divergence on.</p>\n",
            out);
        rl_html_error_by_step(page);
    }
    fputs("<h2>Magnitudes</h2><p class=key>A is filled and B is a line; a bar's height is the root "
          "of "
          "its count. In the format, red flushes to zero or overflows, and yellow is subnormal. "
          "Dashes mark f16's range where the format's is wider.</p><div class=figures>\n",
          out);
    for (int phase = 0; phase < REEL_DIFF_UPDATE; phase++) rl_html_total_histogram(page, phase);
    fputs("</div>\n", out);
}

static void put_cell(const rl_diff_page *page, const rl_diff_module *module, int phase) {
    const rl_diff_cell *cell = &module->cells[phase];
    rl_diff_view view = rl_diff_view_of(&page->firsts, module, phase);
    if (view.has_diverged) {
        put_and_free(page->out, "<td class='n bad' title='",
                     rl_diff_whereabouts(page->diff, cell->first), "&#10;");
        put(page->out, "", cell->first->divergence.what, ": ");
        put_and_free(page->out, "", rl_diff_explanation(page->diff, cell->first), "'>");
    } else
        fputs("<td class=n>", page->out);
    if (view.error >= 0) fprintf(page->out, view.error == 0 ? "0" : "%.1e", view.error);
}

static void put_name(const rl_diff_page *page, const rl_diff_module *module) {
    FILE *out = page->out;
    fprintf(out, "<td style='padding-left:%dpx'>", 8 + 14 * RL_MIN(module->depth, 20));
    put(out, "", rl_diff_path_shown(module->path), "");
    if (module->kind) put(out, " <small>", module->kind, "</small>");
    if (module->only_in) fprintf(out, " <small><i>only in %c</i></small>", module->only_in);
    const rl_diff_finding *own = module->cells[REEL_DIFF_START].first;
    if (own && !page->diff->is_of_runs)
        put_and_free(out, "<br><small>", rl_diff_explanation(page->diff, own), "</small>");
    for (int phase = 0; page->diff->is_of_runs && phase < RL_DIFF_PHASES; phase++)
        if (rl_diff_view_of(&page->firsts, module, phase).is_first)
            fprintf(out, " <mark>first %s</mark>", rl_html_phase_name(page, phase));
}

static bool has_row(const rl_diff_page *page, const rl_diff_module *module) {
    const rl_diff_cell *cell = &module->cells[REEL_DIFF_START];
    return page->diff->is_of_runs || cell->compared || cell->diverged;
}

static void put_table(const rl_diff_page *page) {
    bool is_of_runs = page->diff->is_of_runs;
    fprintf(page->out, "<h2>%s%s</h2><table><tr><th>path", is_of_runs ? "Modules" : "Entries",
            rl_diff_steps_in_view(page->diff, (char[40]){0}));
    for (int phase = 0; phase < phases_of(page); phase++)
        fprintf(page->out, "<th class=n>%s",
                is_of_runs ? rl_html_phase_name(page, phase) : "error");
    fputs(is_of_runs ? "<th>outputs<th>gradients\n" : "<th>values\n", page->out);
    for (const rl_diff_module *m = page->diff->root; m; m = rl_diff_next_module(m)) {
        if (!has_row(page, m)) continue;
        fprintf(page->out, "<tr id=m%d>", m->number);
        put_name(page, m);
        for (int phase = 0; phase < phases_of(page); phase++) put_cell(page, m, phase);
        for (int phase = is_of_runs; phase < RL_MIN(phases_of(page), REEL_DIFF_UPDATE); phase++) {
            fputs("<td width=150>", page->out);
            rl_html_small_histogram(page, &m->cells[phase]);
        }
        fputc('\n', page->out);
    }
    fputs("</table>\n", page->out);
}

void rl_diff_write_html(const rl_diff *diff, FILE *out) {
    rl_diff_page page = {diff, out, rl_diff_firsts_of(diff), rl_diff_span_of(diff)};
    fprintf(out,
            "<!DOCTYPE html>\n<html lang=en><meta charset=utf-8>\n"
            "<meta name=viewport content='width=device-width'>\n"
            "<meta http-equiv=Content-Security-Policy content=\"default-src 'none'; "
            "style-src 'unsafe-inline'\">\n<style>\n%s</style>\n",
            rl_html_style);
    put_and_free(out, "<title>", rl_diff_verdict(diff), "</title>\n<body>\n");
    put_summary(&page);
    put_charts(&page);
    put_table(&page);
    fputs("</html>\n", out);
}
