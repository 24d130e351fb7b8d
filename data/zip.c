/* Two datasets side by side. */
#include "autograd/tensor.h"
#include "data/sample.h"
#include "io/printable.h"

#include <inttypes.h>
#include <reel/data/sources.h>
#include <string.h>

static void fail_twice(const char *name) {
    reel_fail(REEL_ERROR_ARGUMENT, "both of the zipped datasets have a field '%s'",
              RL_PRINTABLE(name));
}

static reel_params take(rl_dataset *self, const rl_request *request) {
    rl_dataset *first = self->parts.items[0], *second = self->parts.items[1];
    reel_params batch = first->kind->take(first, request);
    reel_params more = second->kind->take(second, request);
    for (int i = 0; reel_ok() && i < reel_params_count(more); i++) {
        const char *name = reel_params_name(more, i);
        for (int j = 0; j < reel_params_count(batch); j++)
            if (strcmp(reel_params_name(batch, j), name) == 0) fail_twice(name);
        reel_params_add(batch, name, reel_params_at(more, i));
    }
    return batch;
}

/* A sample with no fields, which draws from the random stream of `whole`. */
static reel_sample half_of(reel_sample whole) {
    const rl_sample *model = rl_use(whole, &rl_sample_class);
    rl_sample *half = rl_object_new(&rl_sample_class, sizeof *half);
    if (!half) return rl_invalid;
    half->index = model->index;
    half->rng = rl_hold(model->rng);
    return rl_handle_of(half);
}

static void add_half(reel_sample whole, reel_sample half) {
    const rl_sample *to = rl_use(whole, &rl_sample_class), *from = rl_use(half, &rl_sample_class);
    for (int i = 0; reel_ok() && i < from->fields.count; i++) {
        const char *name = from->fields.items[i].name;
        if (rl_sample_find(to, name)) fail_twice(name);
        reel_sample_set(whole, name, reel_sample_get(half, name));
    }
}

/* The second dataset's functions must not see the first one's fields. */
static void fill(rl_dataset *self, const rl_request *request, const reel_sample *samples) {
    reel_sample *halves = rl_calloc((size_t)request->count, sizeof *halves);
    if (!halves) return;
    reel_scope scope = rl_scope_enter();
    for (int64_t i = 0; i < request->count; i++) halves[i] = half_of(samples[i]);
    rl_dataset_fill(self->parts.items[0], request, samples);
    rl_dataset_fill(self->parts.items[1], request, halves);
    for (int64_t i = 0; i < request->count; i++) add_half(samples[i], halves[i]);
    rl_scope_leave(scope);
    free(halves);
}

reel_dataset reel_dataset_zip(reel_dataset first, reel_dataset second) {
    static const rl_dataset_kind of_batches = {.take = take}, of_samples = {.fill = fill};
    rl_dataset *a = rl_use(first, &rl_dataset_class), *b = rl_use(second, &rl_dataset_class);
    if (!a || !b ||
        !RL_REQUIRE(a->size == b->size, REEL_ERROR_SHAPE,
                    "zipped datasets need the same number of samples, but the first has %" PRId64
                    " and the second %" PRId64,
                    a->size, b->size))
        return rl_invalid;
    rl_dataset *self =
        rl_dataset_new(a->kind->take && b->kind->take ? &of_batches : &of_samples, sizeof *self);
    if (!self) return rl_invalid;
    self->size = a->size;
    rl_dataset_add_part(self, a);
    rl_dataset_add_part(self, b);
    if (reel_dataset_class_count(first) == 0)
        for (int64_t label = 0; label < reel_dataset_class_count(second); label++)
            rl_dataset_add_class(self, reel_dataset_class_name(second, label));
    return rl_handle_of(self);
}
