/* The tables. Names come last, so that a long one moves no column. */
#include "io/file.h"
#include "profile/profile.h"

#include <inttypes.h>

static const char *const use_names[RL_USES] = {
    "parameters",      "buffers",           "weight copies", "gradients",
    "optimizer state", "saved activations", "workspace",     "other"};

static double mib(int64_t bytes) { return (double)bytes / (1 << 20); }
static double percent(double part, double whole) { return whole > 0 ? 100 * part / whole : 0; }

static void print_heading(const rl_profile *self, FILE *stream) {
    fprintf(stream, "Profile of %" PRId64 " step%s in %.3f ms", self->steps,
            self->steps == 1 ? "" : "s", 1e-6 * (double)self->duration);
    if (self->among_others) fprintf(stream, ", on rank %d", self->rank);
    if (self->lanes.count > 1) fprintf(stream, ", summed over %d threads", self->lanes.count);
    fprintf(stream, ". Times are the %s.\n", self->timelines.count ? "GPU's" : "host's");
    if (self->steps_skipped < self->options.skip_steps)
        fprintf(stream, "It was to begin after %" PRId64 " steps, and there were %" PRId64 ".\n",
                self->options.skip_steps, self->steps_skipped);
    if (self->kernels_untimed)
        fprintf(stream, "Kernels that the GPU did not time: %" PRId64 ".\n", self->kernels_untimed);
    if (self->events_dropped && self->options.trace_events)
        fprintf(stream, "The trace has the first %d events, and lacks %" PRId64 ".\n",
                self->events.count, self->events_dropped);
}

static void print_rest(FILE *stream, int count, int shown) {
    if (count > shown) fprintf(stream, "(and %d more)\n", count - shown);
}

static double all_seconds(const rl_profile *self) {
    const rl_row_list *phases = &self->rows[REEL_BY_PHASE];
    double sum = 0;
    for (int i = 0; i < phases->count; i++) sum += phases->items[i].self.seconds;
    return sum;
}

/* All but the first two columns are of the cost by which the rows are sorted. */
static void print_row(const rl_profile *self, FILE *stream, reel_profile_view view,
                      const reel_profile_row *row) {
    const reel_cost *cost = view == REEL_BY_OP ? &row->self : &row->total;
    fprintf(stream, "%10.3f %10.3f %5.1f", 1e3 * row->self.seconds, 1e3 * row->total.seconds,
            percent(cost->seconds, all_seconds(self)));
    if (self->timelines.count) fprintf(stream, " %10.3f", 1e3 * cost->host_seconds);
    if (cost->flops > 0 && cost->seconds > 0)
        fprintf(stream, " %10.3f %8.1f", 1e-9 * cost->flops, 1e-9 * cost->flops / cost->seconds);
    else
        fprintf(stream, " %10s %8s", "", "");
    fprintf(stream, " %9.2f %7" PRId64 "  ", mib(cost->bytes), row->calls);
    if (view != REEL_BY_PHASE) fprintf(stream, "%-11s ", rl_phase_names[row->phase]);
    fprintf(stream, "%s\n", row->name);
}

static void print_view(const rl_profile *self, FILE *stream, reel_profile_view view, int most) {
    static const char *const last_columns[] = {"Phase", "Phase       Op", "Phase       Module"};
    const rl_row_list *rows = &self->rows[view];
    if (rows->count == 0) return;
    if (view == REEL_BY_PHASE) most = rows->count;
    fprintf(stream, "\n%10s %10s %5s%s %10s %8s %9s %7s  %s\n", "Self ms", "Total ms", "%",
            self->timelines.count ? "    Host ms" : "", "GFLOP", "GFLOP/s", "New MiB", "Calls",
            last_columns[view]);
    for (int i = 0; i < RL_MIN(rows->count, most); i++)
        print_row(self, stream, view, &rows->items[i]);
    print_rest(stream, rows->count, most);
}

static void print_site(FILE *stream, reel_profile_site site) {
    if (!*site.op && !*site.module) {
        fputs("the program, or before the profile\n", stream);
        return;
    }
    fprintf(stream, "%s%s%s", site.op, *site.op && *site.module ? " in " : "", site.module);
    if (site.phase != REEL_PHASE_FORWARD) fprintf(stream, " (%s)", rl_phase_names[site.phase]);
    fputc('\n', stream);
}

static void print_peak(const rl_ledger *ledger, FILE *stream, int most) {
    const reel_memory_peak *peak = &ledger->peak;
    if (peak->bytes == 0) return;
    fprintf(stream, "\nThe peak on %s is %.2f MiB, reached by ", ledger->device->name,
            mib(peak->bytes));
    print_site(stream, peak->reached_in);
    int64_t sums[RL_USES] = {0};
    for (int i = 0; i < peak->count; i++) sums[peak->live[i].use] += peak->live[i].bytes;
    for (int use = 0; use < RL_USES; use++)
        if (sums[use])
            fprintf(stream, "%10.2f MiB %5.1f%%  %s\n", mib(sums[use]),
                    percent((double)sums[use], (double)peak->bytes), use_names[use]);
    fprintf(stream, "\n%10s %7s  %-17s  %s\n", "Live MiB", "Blocks", "Use", "Made by");
    for (int i = 0; i < RL_MIN(peak->count, most); i++) {
        const reel_live_memory *live = &peak->live[i];
        fprintf(stream, "%10.2f %7" PRId64 "  %-17s  ", mib(live->bytes), live->blocks,
                use_names[live->use]);
        print_site(stream, live->made_by);
    }
    print_rest(stream, peak->count, most);
}

void rl_write_tables(const rl_profile *self, FILE *stream, int rows) {
    if (!RL_REQUIRE(stream, REEL_ERROR_ARGUMENT, "the stream for a profile is NULL") ||
        !RL_REQUIRE(rows >= 0, REEL_ERROR_ARGUMENT, "a table cannot have %d rows", rows))
        return;
    flockfile(stream);
    print_heading(self, stream);
    for (int view = REEL_BY_PHASE; view <= REEL_BY_MODULE; view++)
        print_view(self, stream, (reel_profile_view)view, rows);
    for (int i = 0; i < self->ledgers.count; i++) print_peak(&self->ledgers.items[i], stream, rows);
    funlockfile(stream);
    rl_check_stream(stream, "the profile's tables");
}
