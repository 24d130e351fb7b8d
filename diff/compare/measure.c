#include "diff/compare/measure.h"

#include "base/heap.h"
#include "io/pieces.h"

#include <math.h>

/* A mask fills scores with -1e4 or less, which says nothing of the size of the rest. */
static const double MASKED_BELOW = -9e3, SCORES_WITHIN = 1e3;

typedef struct squares {
    double sum, largest;
    int64_t count;
} squares;

static void add_square(squares *all, double x) {
    all->sum += x * x;
    all->largest = RL_MAX(all->largest, fabs(x));
    all->count += x != 0;
}

/* The sum can overflow, in f64. */
static double root_mean(squares all) {
    return all.count ? fmin(sqrt(all.sum / (double)all.count), all.largest) : 0;
}

static void count_in(rl_diff_histogram *histogram, double x) {
    if (x == 0)
        histogram->zeros++;
    else if (!isfinite(x))
        histogram->not_finite++;
    else {
        int bin = ilogb(x) - RL_DIFF_LEAST_EXPONENT;
        histogram->bins[RL_MIN(RL_MAX(bin, 0), RL_DIFF_BINS - 1)]++;
    }
}

void rl_diff_add_to_histogram(rl_diff_histogram *histogram, reel_tensor x, double scale) {
    rl_pieces pieces = {x, REEL_F64};
    while (rl_next_piece(&pieces))
        for (size_t i = 0; i < pieces.bytes / sizeof(double); i++)
            count_in(histogram, ((const double *)pieces.data)[i] * scale);
    rl_pieces_end(&pieces);
}

rl_diff_summary rl_diff_summarise(reel_tensor x) {
    rl_diff_summary sum = {0};
    squares all = {0}, unmasked = {0};
    rl_pieces pieces = {x, REEL_F64};
    double weight = reel_ok() ? 1 / (double)RL_MAX(reel_numel(x), 1) : 0;
    while (rl_next_piece(&pieces))
        for (size_t i = 0; i < pieces.bytes / sizeof(double); i++) {
            double value = ((const double *)pieces.data)[i];
            sum.not_finite += !isfinite(value);
            if (!isfinite(value)) continue;
            sum.mean += value * weight;
            sum.abs_mean += fabs(value) * weight;
            add_square(&all, value);
            if (value > MASKED_BELOW) add_square(&unmasked, value);
        }
    rl_pieces_end(&pieces);
    sum.largest = all.largest;
    sum.rms = root_mean(unmasked.largest < SCORES_WITHIN ? unmasked : all);
    return sum;
}

typedef struct tally {
    rl_diff_measurement found;
    double squared_error, squared_beyond_slack, squared_a;
} tally;

/* NaN matches NaN, and an infinity itself. A mismatch of those outranks any other. */
static void judge(tally *all, int64_t place, double a, double b, double error, double allowed) {
    rl_diff_measurement *m = &all->found;
    bool is_finite = isfinite(a) && isfinite(b);
    if (!is_finite && (a == b || (isnan(a) && isnan(b)))) return;
    if (is_finite) {
        all->squared_error += error * error;
        all->squared_a += a * a;
        m->largest_error = RL_MAX(m->largest_error, error);
        m->lone_zeros += (a == 0) != (b == 0);
        if (error == 0) return;
    }
    bool differs = !is_finite || error > allowed;
    double share = is_finite && allowed > 0 ? error / allowed : INFINITY;
    m->count += differs;
    bool is_worst = !is_finite || share > m->share || (share == m->share && error > m->error);
    if (!is_worst || m->cause == REEL_CAUSE_NOT_FINITE) return;
    if (differs) m->cause = is_finite ? REEL_CAUSE_VALUES : REEL_CAUSE_NOT_FINITE;
    m->place = place;
    m->a = a;
    m->b = b;
    m->error = error;
    m->allowed = isfinite(a) ? allowed : 0;
    m->share = share;
}

static void judge_reals(tally *all, const rl_pieces *pieces, rl_diff_tolerance tolerance) {
    const double *a = pieces[0].data, *b = pieces[1].data, *slack = pieces[2].data;
    int64_t count = (int64_t)(pieces->bytes / sizeof *a), first = pieces->done - count;
    for (int64_t i = 0; i < count; i++) {
        double x = a[i], y = b[i];
        double more = slack && isfinite(slack[i]) ? slack[i] : 0;
        double beyond = isfinite(x - y) ? fmax(fabs(x - y) - more, 0) : 0;
        all->squared_beyond_slack += beyond * beyond;
        judge(all, first + i, x, y, fabs(x - y), tolerance.rtol * fabs(x) + tolerance.floor + more);
    }
}

/* A double does not hold every i64. */
static void judge_integers(tally *all, const rl_pieces *pieces, rl_diff_tolerance tolerance) {
    const int64_t *a = pieces[0].data, *b = pieces[1].data;
    int64_t count = (int64_t)(pieces->bytes / sizeof *a), first = pieces->done - count;
    for (int64_t i = 0; i < count; i++) {
        uint64_t gap = (uint64_t)RL_MAX(a[i], b[i]) - (uint64_t)RL_MIN(a[i], b[i]);
        judge(all, first + i, (double)a[i], (double)b[i], (double)gap,
              tolerance.rtol * fabs((double)a[i]) + tolerance.floor);
    }
}

static double root_ratio(double x, double y) { return x > 0 ? sqrt(x / y) : 0; }

static rl_diff_measurement measure_elements(reel_tensor a, reel_tensor b,
                                            rl_diff_tolerance tolerance) {
    bool is_real = reel_dtype_is_float(reel_dtype_of(a)) || reel_dtype_is_float(reel_dtype_of(b));
    reel_dtype dtype = is_real ? REEL_F64 : REEL_I64;
    rl_pieces pieces[] = {{a, dtype}, {b, dtype}, {tolerance.slack, REEL_F64}};
    tally all = {0};
    while (rl_next_piece(&pieces[0]) && rl_next_piece(&pieces[1]) &&
           (!tolerance.slack || rl_next_piece(&pieces[2])))
        if (is_real)
            judge_reals(&all, pieces, tolerance);
        else
            judge_integers(&all, pieces, tolerance);
    int64_t count = pieces[0].done;
    for (int i = 0; i < RL_COUNT(pieces); i++) rl_pieces_end(&pieces[i]);
    all.found.relative_error = root_ratio(all.squared_error, all.squared_a);
    all.found.relative_beyond_slack = root_ratio(all.squared_beyond_slack, all.squared_a);
    all.found.rms_error = root_ratio(all.squared_error, (double)count);
    return all.found;
}

/* Means are of the finite elements, so those that are not must match one by one. */
static rl_diff_measurement measure_means(reel_diff_mode mode, reel_tensor a, reel_tensor b,
                                         rl_diff_tolerance tolerance) {
    rl_diff_summary x = rl_diff_summarise(a), y = rl_diff_summarise(b);
    if (x.not_finite || y.not_finite) {
        rl_diff_measurement odd = measure_elements(a, b, (rl_diff_tolerance){.floor = INFINITY});
        if (odd.cause) return odd;
    }
    double first = mode == REEL_DIFF_MEAN ? x.mean : x.abs_mean;
    double second = mode == REEL_DIFF_MEAN ? y.mean : y.abs_mean;
    double allowed = tolerance.rtol * fabs(first) + tolerance.floor;
    if (tolerance.slack) allowed += rl_diff_summarise(tolerance.slack).abs_mean;
    tally all = {0};
    judge(&all, -1, first, second, fabs(first - second), allowed);
    all.found.relative_error = first == second ? 0 : fabs(first - second) / x.abs_mean;
    all.found.relative_beyond_slack = all.found.relative_error;
    all.found.rms_error = all.found.error;
    all.found.lone_zeros = 0;
    return all.found;
}

rl_diff_measurement rl_diff_measure(reel_diff_mode mode, reel_tensor a, reel_tensor b,
                                    rl_diff_tolerance tolerance) {
    if (!reel_ok()) return (rl_diff_measurement){0};
    return mode == REEL_DIFF_ELEMENTS ? measure_elements(a, b, tolerance)
                                      : measure_means(mode, a, b, tolerance);
}
