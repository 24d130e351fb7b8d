/* Datasets whose samples are the slices of tensors. */
#include "autograd/tensor.h"
#include "data/dataset.h"
#include "io/printable.h"

#include <reel/ops.h>

/* Always a copy, so that writing to a batch cannot change the dataset. On a GPU the indices go up
 * through a ring of staging buffers, so the host does not wait. */
static reel_params take_rows(rl_dataset *self, const rl_request *request) {
    reel_params fields = self->tensors->handle, batch = reel_params_new();
    reel_tensor indices =
        rl_on_device(reel_from_array(request->indices, REEL_SHAPE(request->count), REEL_I64),
                     rl_array_of(reel_params_at(fields, 0))->storage->device);
    for (int i = 0; i < reel_params_count(fields); i++)
        reel_params_add(batch, reel_params_name(fields, i),
                        reel_index_select(reel_params_at(fields, i), 0, indices));
    return batch;
}

static const rl_dataset_kind in_memory = {.take = take_rows};

/* The names are for messages. */
static bool check_field(reel_tensor field, const char *name, reel_tensor first,
                        const char *first_name) {
    reel_shape shape = reel_shape_of(field), first_shape = reel_shape_of(first);
    return RL_REQUIRE(shape.rank > 0, REEL_ERROR_SHAPE,
                      "a dataset's samples lie along axis 0, but %s is a single value",
                      RL_PRINTABLE(name)) &&
           RL_REQUIRE(
               shape.dim[0] == first_shape.dim[0], REEL_ERROR_SHAPE,
               "a dataset's fields need the same number of samples, but %s is %s and %s is %s",
               RL_PRINTABLE(first_name), RL_SHAPE_TEXT(first_shape), RL_PRINTABLE(name),
               RL_SHAPE_TEXT(shape)) &&
           RL_REQUIRE(rl_array_of(field)->storage->device == rl_array_of(first)->storage->device,
                      REEL_ERROR_DEVICE,
                      "a dataset lies on one device, but %s is on %s and %s is on %s",
                      RL_PRINTABLE(first_name), reel_device_name(reel_device_of(first)),
                      RL_PRINTABLE(name), reel_device_name(reel_device_of(field)));
}

/* The same memory, computed and off the tape, under a handle that no list has yet. */
static reel_tensor alias_of(reel_tensor x) {
    return reel_materialize(rl_wrap(rl_array_share(rl_array_of(x))));
}

reel_dataset reel_dataset_of_fields(reel_params fields) {
    if (!RL_REQUIRE(reel_params_count(fields) > 0, REEL_ERROR_ARGUMENT,
                    "a dataset needs at least one field"))
        return rl_invalid;
    rl_dataset *self = rl_dataset_new(&in_memory, sizeof *self);
    if (!self) return rl_invalid;
    reel_scope scope = rl_scope_enter();
    reel_params own = reel_params_new();
    reel_tensor first = reel_params_at(fields, 0);
    for (int i = 0; i < reel_params_count(fields); i++) {
        const char *name = reel_params_name(fields, i);
        if (check_field(reel_params_at(fields, i), name, first, reel_params_name(fields, 0)))
            reel_params_add(own, name, alias_of(reel_params_at(fields, i)));
    }
    self->tensors = rl_hold(rl_use(own, NULL));
    self->size = reel_size(first, 0);
    rl_scope_leave(scope);
    return rl_handle_of(self);
}

reel_dataset reel_dataset_of(reel_tensor x, reel_tensor y) {
    reel_scope scope = reel_scope_open();
    reel_params fields = reel_params_new();
    reel_params_add(fields, "x", x);
    if (y) reel_params_add(fields, "y", alias_of(y));
    reel_dataset dataset = reel_dataset_of_fields(fields);
    reel_scope_return_object(scope, dataset);
    return dataset;
}

reel_dataset reel_dataset_idx(const char *samples_path, const char *labels_path) {
    reel_scope scope = reel_scope_open();
    reel_tensor x = reel_read_idx(samples_path), y = reel_read_idx(labels_path);
    bool paired = reel_ok() && check_field(x, samples_path, x, samples_path) &&
                  check_field(y, labels_path, x, samples_path);
    reel_dataset dataset = paired ? reel_dataset_of(x, y) : rl_invalid;
    reel_scope_return_object(scope, dataset);
    return dataset;
}
