#include "data/sample.h"

#include "autograd/tensor.h"
#include "backend/cpu/threads.h"
#include "data/streams.h"
#include "io/printable.h"

#include <inttypes.h>
#include <reel/random.h>
#include <stdio.h>
#include <string.h>

static void free_field(rl_field *field) {
    free(field->name);
    rl_array_drop(&field->array);
}

static void destroy_sample(void *object) {
    rl_sample *self = object;
    for (int i = 0; i < self->fields.count; i++) free_field(&self->fields.items[i]);
    free(self->fields.items);
    rl_drop(self->rng);
}

const rl_class rl_sample_class = {.name = "sample", .destroy = destroy_sample};

reel_sample rl_sample_new(const rl_request *request, int64_t i) {
    rl_sample *self = rl_object_new(&rl_sample_class, sizeof *self);
    if (!self) return rl_invalid;
    self->index = request->indices[i];
    rl_data_bits bits =
        rl_data_random(request->seed, RL_FOR_SAMPLES, request->epoch, request->position + i);
    self->rng = rl_hold(rl_use(reel_rng_new(bits.first), NULL));
    return rl_handle_of(self);
}

rl_field *rl_sample_find(const rl_sample *sample, const char *name) {
    for (int i = 0; i < sample->fields.count; i++)
        if (strcmp(sample->fields.items[i].name, name) == 0) return &sample->fields.items[i];
    return NULL;
}

static rl_sample *sample_for(reel_sample sample, const char *field) {
    rl_sample *self = rl_use(sample, &rl_sample_class);
    return RL_REQUIRE(field && *field && !strchr(field, '/'), REEL_ERROR_ARGUMENT,
                      "a field needs a name with no '/', not '%s'",
                      RL_PRINTABLE(field ? field : ""))
               ? self
               : NULL;
}

reel_tensor reel_sample_get(reel_sample sample, const char *field) {
    const rl_sample *self = sample_for(sample, field);
    const rl_field *found = self ? rl_sample_find(self, field) : NULL;
    if (self && !found)
        reel_fail(REEL_ERROR_ARGUMENT, "there is no field '%s'", RL_PRINTABLE(field));
    return found ? rl_wrap(rl_array_share(&found->array)) : rl_invalid;
}

/* Takes over the array's reference. */
static void put(rl_sample *self, const char *name, rl_array array) {
    if (!array.storage) return;
    rl_field *old = rl_sample_find(self, name);
    if (old) {
        rl_array_drop(&old->array);
        old->array = array;
        return;
    }
    rl_field added = {rl_format("%s", name), array};
    if (!added.name || !RL_PUSH(self->fields, added)) free_field(&added);
}

static void remove_field(rl_sample *self, rl_field *field) {
    if (!field) return;
    free_field(field);
    const rl_field *last = &self->fields.items[--self->fields.count];
    memmove(field, field + 1, (size_t)(last - field) * sizeof *field);
}

/* The copy is deferred, so it is mostly made straight into the batch. It is made sooner if the
 * value is overwritten, and at once if that is the caller's memory. */
void reel_sample_set(reel_sample sample, const char *field, reel_tensor value) {
    rl_sample *self = sample_for(sample, field);
    if (!self) return;
    if (value) {
        const rl_array *array = rl_array_of(value);
        put(self, field, rl_defer(RL_CAST, array->dtype, NULL, array, 1));
    } else {
        remove_field(self, rl_sample_find(self, field));
    }
}

static rl_array row_of(const rl_array *rows, int64_t row) {
    rl_layout layout = rows->layout;
    rl_remove_axis(&layout, 0);
    if (rl_numel(&rows->layout.shape) == 0) {
        layout = rl_row_major(&layout.shape);
        return rl_constant(rows->storage->device, rows->dtype, &layout, (rl_number){0});
    }
    rl_array view = rl_array_share(rows);
    view.layout = layout;
    view.offset += row * rows->layout.stride[0];
    return view;
}

void rl_sample_set_row(reel_sample sample, reel_params batch, int64_t row) {
    rl_sample *self = rl_use(sample, &rl_sample_class);
    for (int i = 0; self && i < reel_params_count(batch); i++)
        put(self, reel_params_name(batch, i), row_of(rl_array_of(reel_params_at(batch, i)), row));
}

static void visit(reel_sample_function function, void *context, int64_t index, reel_sample sample) {
    rl_sample *self = rl_use(sample, &rl_sample_class);
    if (!self) return;
    self->index = index;
    char place[32];
    snprintf(place, sizeof place, "sample %" PRId64, index);
    rl_frame frame;
    rl_frame_enter(&frame, RL_FRAME_OP, place);
    reel_scope scope = rl_scope_enter();
    reel_use_rng(self->rng->handle);
    if (reel_ok()) function(context, index, sample);
    rl_scope_leave(scope);
    rl_frame_leave(&frame);
}

/* Sums depend on the number of threads, and a worker has one. So has everyone, here. */
void rl_visit_samples(reel_sample_function function, void *context, const rl_request *request,
                      const reel_sample *samples) {
    int threads = rl_swap_threads(1);
    for (int64_t i = 0; i < request->count; i++)
        visit(function, context, request->indices[i], samples[i]);
    rl_swap_threads(threads);
}
