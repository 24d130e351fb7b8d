/* The parts of the HTML page. It has no script, and refers to nothing outside itself. */
#ifndef RL_DIFF_REPORT_HTML_H
#define RL_DIFF_REPORT_HTML_H

#include "diff/report/report.h"

/* Exponents of two, which all the page's histograms span. */
typedef struct rl_diff_span {
    int least, most;
} rl_diff_span;

typedef struct rl_diff_page {
    const rl_diff *diff;
    FILE *out;
    rl_diff_firsts firsts;
    rl_diff_span span;
} rl_diff_page;

/* Any text, made printable and escaped, for an element's content or an attribute's value. */
void rl_html_text(FILE *out, const char *text);
/* A phase's name, or "contents" where the sides are no runs. */
const char *rl_html_phase_name(const rl_diff_page *page, int phase);

/* SVG charts of the relative error. A module links to "#mN", by its number. */
void rl_html_error_by_depth(const rl_diff_page *page);
void rl_html_error_by_step(const rl_diff_page *page);

rl_diff_span rl_diff_span_of(const rl_diff *diff);
/* Of all modules in a phase, with its axis and figures; nothing if that has no values. */
void rl_html_total_histogram(const rl_diff_page *page, int phase);
void rl_html_small_histogram(const rl_diff_page *page, const rl_diff_cell *cell);

#endif
