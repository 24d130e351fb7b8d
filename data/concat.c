/* One dataset after another. */
#include "data/dataset.h"
#include "data/running_sums.h"
#include "io/archive.h"
#include "io/printable.h"

#include <inttypes.h>
#include <string.h>

typedef struct concatenation {
    rl_dataset dataset;
    double *ends; /* of each part; exact, up to RL_MAX_SAMPLES */
} concatenation;

static void fill(rl_dataset *dataset, const rl_request *request, const reel_sample *samples) {
    const concatenation *self = (const concatenation *)dataset;
    for (int64_t i = 0; i < request->count; i++) {
        int64_t part =
            rl_first_above(self->ends, dataset->parts.count, (double)request->indices[i]);
        int64_t index = request->indices[i] - (part ? (int64_t)self->ends[part - 1] : 0);
        rl_request one = {&index, 1, request->seed, request->epoch, request->position + i};
        rl_dataset_fill(dataset->parts.items[part], &one, &samples[i]);
    }
}

static void destroy(rl_dataset *dataset) { free(((concatenation *)dataset)->ends); }

/* Otherwise one label would mean two things. */
static void check_classes(const reel_dataset *datasets, int i) {
    int64_t count = reel_dataset_class_count(datasets[0]),
            own = reel_dataset_class_count(datasets[i]);
    if (own != count)
        reel_fail(REEL_ERROR_ARGUMENT,
                  "dataset 0 names %" PRId64 " classes, but dataset %d names %" PRId64, count, i,
                  own);
    for (int64_t label = 0; label < count && reel_ok(); label++) {
        const char *first = reel_dataset_class_name(datasets[0], label);
        const char *name = reel_dataset_class_name(datasets[i], label);
        if (strcmp(first, name) != 0)
            reel_fail(REEL_ERROR_ARGUMENT,
                      "class %" PRId64 " is '%s' in dataset 0, but '%s' in dataset %d", label,
                      RL_PRINTABLE(first), RL_PRINTABLE(name), i);
    }
}

reel_dataset reel_dataset_concat(const reel_dataset *datasets, int count) {
    static const rl_dataset_kind kind = {.fill = fill, .destroy = destroy};
    if (!RL_REQUIRE(datasets && count > 0, REEL_ERROR_ARGUMENT,
                    "reel_dataset_concat needs datasets, and a count of at least 1, not %d", count))
        return rl_invalid;
    concatenation *self = rl_dataset_new(&kind, sizeof *self);
    if (!self) return rl_invalid;
    self->ends = rl_calloc((size_t)count, sizeof *self->ends);
    for (int i = 0; self->ends && i < count; i++) {
        rl_dataset *part = rl_use(datasets[i], &rl_dataset_class);
        if (!part ||
            !RL_REQUIRE(part->size <= RL_MAX_SAMPLES - self->dataset.size, REEL_ERROR_ARGUMENT,
                        "dataset %d is endless, or takes the total past 2^53 samples", i))
            break;
        check_classes(datasets, i);
        rl_dataset_add_part(&self->dataset, part);
        self->dataset.size += part->size;
        self->ends[i] = (double)self->dataset.size;
    }
    return rl_handle_of(self);
}
