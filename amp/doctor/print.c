/* A diagnosis as a table. */
#include "amp/formats.h"
#include "base/heap.h"
#include "io/file.h"

#include <math.h>
#include <reel/amp/doctor.h>
#include <string.h>

typedef struct cell {
    char text[24];
} cell;

static cell number(bool known, double value) {
    cell it = {"-"};
    if (known) snprintf(it.text, sizeof it.text, "%.1e", value);
    if (known && value == 0) strcpy(it.text, "0");
    return it;
}

static cell share(const reel_range_report *range, double value) {
    cell it = number(range->values > 0, 0);
    if (value > 0)
        snprintf(it.text, sizeof it.text, value < 1e-3 ? "<0.1%%" : "%.1f%%", 100 * value);
    return it;
}

static const char *name_of(const reel_layer_report *layer) {
    return *layer->path ? layer->path : "(loss)";
}

#define COLUMNS "%-*s %8s %8s %7s %7s  %8s %8s %7s%s%s\n"

static void print_layer(FILE *stream, int width, const reel_layer_report *layer) {
    static const char *const reasons[] = {[REEL_AILMENT_NONE] = "",
                                          [REEL_AILMENT_OVERFLOW] = "overflow",
                                          [REEL_AILMENT_NO_HEADROOM] = "no headroom",
                                          [REEL_AILMENT_ERROR] = "error",
                                          [REEL_AILMENT_GRADIENT_RANGE] = "gradient range",
                                          [REEL_AILMENT_ELSEWHERE] = "feeds a fault"};
    const reel_range_report *there = &layer->forward, *back = &layer->backward;
    fprintf(stream, COLUMNS, width, name_of(layer), number(there->values, there->largest).text,
            share(there, there->overflowed).text, share(there, there->flushed).text,
            number(there->values || layer->error > 0, layer->error).text,
            number(back->values, back->largest).text, share(back, back->overflowed).text,
            share(back, back->flushed).text, layer->kept_for ? "  " : "", reasons[layer->kept_for]);
}

static void print_table(FILE *stream, const reel_diagnosis *self) {
    int width = (int)strlen("module");
    for (int i = 0; i < self->layer_count; i++)
        width = RL_MAX(width, (int)strlen(name_of(&self->layers[i])));
    fprintf(stream, "%-*s  %-33s  backward, at scale %g\n", width, "", "forward",
            self->before.loss_scale);
    fprintf(stream, COLUMNS, width, "module", "largest", "overflow", "flushed", "error", "largest",
            "overflow", "flushed", "  ", "keep in fp32");
    for (int i = 0; i < self->layer_count; i++) print_layer(stream, width, &self->layers[i]);
}

static void print_outcome(FILE *stream, const char *name, const reel_outcome *it) {
    fprintf(stream, "%-8s loss %.5g, gradient error %.2g, %d of %d products in low precision\n",
            name, isnan(it->loss) ? NAN : it->loss, it->gradient_error, it->low_products,
            it->products);
}

static void print_advice(FILE *stream, const reel_diagnosis *self) {
    fprintf(stream, "\n%-8s loss %.5g\n", "fp32", self->fp32_loss);
    print_outcome(stream, rl_format_name(self->dtype), &self->before);
    if (self->verdict == REEL_VERDICT_INCURABLE) {
        fprintf(stream, "No policy helps: %s\n", self->cause);
        return;
    }
    print_outcome(stream, "advised", &self->advised);
    fprintf(stream, "Use a loss scale of %.17g%s\n", self->loss_scale,
            self->kept ? ", and this policy:" : ". No further module need be kept in fp32.");
    if (self->kept) reel_policy_print(self->policy, stream);
}

reel_status reel_diagnosis_print(const reel_diagnosis *diagnosis, FILE *stream) {
    if (!RL_REQUIRE(stream && diagnosis, REEL_ERROR_ARGUMENT,
                    "the stream or the diagnosis is NULL"))
        return reel_error_status();
    if (diagnosis->verdict == REEL_VERDICT_FP32_FAILS) {
        fprintf(stream, "No policy helps, since fp32 fails too: %s\n", diagnosis->cause);
    } else {
        print_table(stream, diagnosis);
        print_advice(stream, diagnosis);
    }
    rl_check_stream(stream, "the diagnosis");
    return reel_error_status();
}
