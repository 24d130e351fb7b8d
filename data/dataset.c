/* What all kinds of dataset have in common. */
#include "data/dataset.h"

#include "autograd/params.h"
#include "data/sample.h"

#include <inttypes.h>

static void destroy_dataset(void *object) {
    rl_dataset *self = object;
    if (self->kind->destroy) self->kind->destroy(self);
    for (int i = 0; i < self->parts.count; i++) rl_drop(self->parts.items[i]);
    rl_names_free(&self->class_names);
    free(self->parts.items);
    rl_drop(self->tensors);
}

const rl_class rl_dataset_class = {.name = "dataset", .destroy = destroy_dataset};

void *rl_dataset_new(const rl_dataset_kind *kind, size_t bytes) {
    rl_dataset *self = rl_object_new(&rl_dataset_class, bytes);
    if (self) self->kind = kind;
    return self;
}

void rl_dataset_add_part(rl_dataset *self, rl_dataset *part) {
    if (RL_PUSH(self->parts, part)) rl_hold(part);
}

bool rl_dataset_check_order(const rl_dataset *self, int64_t batch, bool is_random) {
    if (self->kind->check_order) self->kind->check_order(self, batch, is_random);
    for (int i = 0; i < self->parts.count; i++)
        rl_dataset_check_order(self->parts.items[i], batch, is_random);
    return reel_ok();
}

int64_t reel_dataset_size(reel_dataset dataset) {
    const rl_dataset *self = rl_lookup(dataset, &rl_dataset_class);
    return self ? self->size : 0;
}

void rl_dataset_add_class(rl_dataset *self, const char *name) {
    if (reel_ok()) rl_names_add(&self->class_names, name);
}

static const rl_dataset *owner_of_classes(reel_dataset dataset) {
    const rl_dataset *self = rl_lookup(dataset, &rl_dataset_class);
    while (self && !self->class_names.count && self->parts.count) self = self->parts.items[0];
    return self;
}

int64_t reel_dataset_class_count(reel_dataset dataset) {
    const rl_dataset *owner = owner_of_classes(dataset);
    return owner ? owner->class_names.count : 0;
}

const char *reel_dataset_class_name(reel_dataset dataset, int64_t label) {
    const rl_dataset *owner = owner_of_classes(dataset);
    if (!owner) return "";
    if (label >= 0 && label < owner->class_names.count) return owner->class_names.items[label];
    reel_fail(REEL_ERROR_ARGUMENT, "there is no class %" PRId64 ": the dataset names %d", label,
              owner->class_names.count);
    return "";
}

static void take_and_divide(rl_dataset *self, const rl_request *request,
                            const reel_sample *samples) {
    reel_scope scope = rl_scope_enter();
    rl_request asked = *request;
    if (self->size == 0) asked.count = 0;
    reel_params batch = self->kind->take(self, &asked);
    for (int64_t i = 0; i < request->count && reel_ok(); i++)
        rl_sample_set_row(samples[i], batch, i);
    rl_scope_leave(scope);
}

static void make_one(void *dataset, int64_t index, reel_sample sample) {
    rl_dataset *self = dataset;
    self->kind->make(self, index, sample);
}

void rl_dataset_fill(rl_dataset *self, const rl_request *request, const reel_sample *samples) {
    if (!reel_ok()) return;
    if (self->kind->take)
        take_and_divide(self, request, samples);
    else if (self->kind->fill)
        self->kind->fill(self, request, samples);
    else if (RL_REQUIRE(self->size > 0, REEL_ERROR_ARGUMENT,
                        "this rank's dataset is empty, so no sample shows what fields its batches "
                        "have: give it an empty reel_dataset_range of one that has samples"))
        rl_visit_samples(make_one, self, request, samples);
}

static void add_sharing(const rl_dataset *self, rl_sharing *sharing) {
    const rl_params *tensors = (const rl_params *)self->tensors;
    for (int i = 0; tensors && i < tensors->list.count; i++) {
        const rl_storage *storage = tensors->list.items[i].tensor->array.storage;
        sharing->writes += storage->version;
        sharing->on_gpu |= storage->device != rl_cpu();
        sharing->wrapped |= storage->is_shared;
    }
    for (int i = 0; i < self->parts.count; i++) add_sharing(self->parts.items[i], sharing);
}

rl_sharing rl_dataset_sharing(const rl_dataset *self) {
    rl_sharing sharing = {0};
    add_sharing(self, &sharing);
    return sharing;
}
