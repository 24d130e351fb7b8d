/* Histograms of magnitudes, with a bar for each power of two, over the range of a format. */
#include "diff/compare/precision.h"
#include "diff/report/html.h"

#include <math.h>

enum { BAR_HEIGHT = 100, MARGIN = 3, WIDTH = 540, HEIGHT = 130, AXIS = 20 };

static void widen(rl_diff_span *span, const rl_diff_histogram *histogram) {
    for (int bin = 0; bin < RL_DIFF_BINS; bin++) {
        if (!histogram->bins[bin]) continue;
        span->least = RL_MIN(span->least, bin + RL_DIFF_LEAST_EXPONENT);
        span->most = RL_MAX(span->most, bin + RL_DIFF_LEAST_EXPONENT + 1);
    }
}

/* All of f16's range, and whatever else occurs. */
rl_diff_span rl_diff_span_of(const rl_diff *diff) {
    rl_diff_precision half = rl_diff_precision_of(REEL_F16);
    rl_diff_span span = {half.least - MARGIN, half.overflow + MARGIN};
    for (const rl_diff_module *m = diff->root; m; m = rl_diff_next_module(m))
        for (const rl_diff_cell *cell = m->cells; cell < m->cells + RL_DIFF_PHASES; cell++)
            for (int side = 0; cell->histograms && side < RL_DIFF_SIDES; side++)
                widen(&span, &cell->histograms[side]);
    return span;
}

static int64_t count_between(const rl_diff_histogram *histogram, int least, int most) {
    int64_t count = 0;
    for (int bin = RL_MAX(least - RL_DIFF_LEAST_EXPONENT, 0);
         bin < RL_MIN(most - RL_DIFF_LEAST_EXPONENT, RL_DIFF_BINS); bin++)
        count += histogram->bins[bin];
    return count;
}

static void put_zone(const rl_diff_page *page, const char *style, int least, int most) {
    least = RL_MAX(least, page->span.least);
    most = RL_MIN(most, page->span.most);
    if (least < most)
        fprintf(page->out, "<path class=%s d='M%d 0H%dv%dH%dz'/>", style, least, most, BAR_HEIGHT,
                least);
}

/* The height is the root of the count, so that a few strays show. */
static void put_bars(const rl_diff_page *page, const rl_diff_histogram *histogram, int64_t tallest,
                     const char *style) {
    fprintf(page->out, "<path class=%s d='M%d %d", style, page->span.least, BAR_HEIGHT);
    for (int at = page->span.least, last = 0; at <= page->span.most; at++) {
        double share = (double)count_between(histogram, at, at + 1) / (double)tallest;
        int height = share > 0 ? (int)fmax(0.95 * BAR_HEIGHT * sqrt(share), 5) : 0;
        if (height != last) fprintf(page->out, "H%dV%d", at, BAR_HEIGHT - height);
        last = height;
    }
    fputs("'/>", page->out);
}

/* The opening tag is left to the caller to finish. x is the exponent. */
static void put_plot(const rl_diff_page *page, const rl_diff_histogram *sides, reel_dtype format) {
    rl_diff_precision range = rl_diff_precision_of(format), half = rl_diff_precision_of(REEL_F16);
    fprintf(page->out, " viewBox='%d 0 %d %d' preserveAspectRatio=none>", page->span.least,
            page->span.most - page->span.least, BAR_HEIGHT);
    put_zone(page, "lost", page->span.least, range.least);
    put_zone(page, "subnormal", range.least, range.least_normal);
    put_zone(page, "lost", range.overflow, page->span.most);
    if (range.overflow > half.overflow)
        fprintf(page->out, "<path class=guide d='M%d 0v%dM%d 0v%d'/>", half.least, BAR_HEIGHT,
                half.overflow, BAR_HEIGHT);
    int64_t tallest = 1;
    for (int bin = 0; bin < RL_DIFF_BINS; bin++)
        tallest = RL_MAX(tallest, RL_MAX(sides[RL_DIFF_A].bins[bin], sides[RL_DIFF_B].bins[bin]));
    put_bars(page, &sides[RL_DIFF_A], tallest, "a");
    put_bars(page, &sides[RL_DIFF_B], tallest, "b");
}

static void put_shares(FILE *out, const rl_diff_histogram *histogram, int side, reel_dtype format) {
    rl_diff_precision range = rl_diff_precision_of(format);
    int least = RL_DIFF_LEAST_EXPONENT, most = least + RL_DIFF_BINS;
    int64_t all = histogram->zeros + histogram->not_finite + count_between(histogram, least, most);
    double percent = 100 / (double)RL_MAX(all, 1);
    fprintf(out, "%c: %.3g%% zero, %.3g%% below %s's range, %.3g%% above it, %.3g%% not finite",
            "AB"[side], percent * (double)histogram -> zeros,
            percent *(double)count_between(histogram, least, range.least), reel_dtype_name(format),
            percent *(double)count_between(histogram, range.overflow, most),
            percent *(double)histogram -> not_finite);
}

void rl_html_small_histogram(const rl_diff_page *page, const rl_diff_cell *cell) {
    if (!cell->histograms) return;
    fputs("<svg class=small", page->out);
    put_plot(page, cell->histograms, cell->format);
    fputs("<title>", page->out);
    for (int side = 0; side < RL_DIFF_SIDES; side++) {
        put_shares(page->out, &cell->histograms[side], side, cell->format);
        fputc('\n', page->out);
    }
    fputs("</title></svg>", page->out);
}

static void add_up(rl_diff_histogram *total, const rl_diff_histogram *part) {
    total->zeros += part->zeros;
    total->not_finite += part->not_finite;
    for (int bin = 0; bin < RL_DIFF_BINS; bin++) total->bins[bin] += part->bins[bin];
}

static void put_axis(const rl_diff_page *page) {
    int width = page->span.most - page->span.least, stride = (int)rl_round_up(width / 12 + 1, 4);
    for (int at = page->span.least + 1; at < page->span.most; at++) {
        double x = (double)WIDTH * (at - page->span.least) / width;
        if (at % stride == 0 && x > 14 && x < WIDTH - 14)
            fprintf(
                page->out,
                "<path class=guide d='M%.1f %dv4'/><text x=%.1f y=%d text-anchor=middle>2<tspan "
                "dy=-4 font-size=9>%d</tspan></text>",
                x, HEIGHT, x, HEIGHT + AXIS - 2, at);
    }
}

void rl_html_total_histogram(const rl_diff_page *page, int phase) {
    static const char *const titles[] = {"Values", "Outputs", "Gradients, times the loss scale"};
    rl_diff_histogram total[RL_DIFF_SIDES] = {0};
    reel_dtype format = REEL_AUTO;
    for (const rl_diff_module *m = page->diff->root; m; m = rl_diff_next_module(m))
        for (int side = 0; m->cells[phase].histograms && side < RL_DIFF_SIDES; side++) {
            add_up(&total[side], &m->cells[phase].histograms[side]);
            format = rl_diff_coarser(format, m->cells[phase].format);
        }
    if (!format) return;
    fprintf(page->out, "<figure><b>%s, against %s</b><svg viewBox='0 0 %d %d'>", titles[phase],
            reel_dtype_name(format), WIDTH, HEIGHT + AXIS);
    fprintf(page->out, "<path class=plot d='M0 0H%dV%dH0z'/><svg height=%d", WIDTH, HEIGHT, HEIGHT);
    put_plot(page, total, format);
    fputs("</svg>", page->out);
    put_axis(page);
    fputs("</svg><figcaption>", page->out);
    for (int side = 0; side < RL_DIFF_SIDES; side++) {
        put_shares(page->out, &total[side], side, format);
        fputs("<br>", page->out);
    }
    fputs("</figcaption></figure>\n", page->out);
}
