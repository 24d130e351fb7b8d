#include "data/dataset.h"

#include "base/shape.h"

#include <reel/autograd.h>
#include <reel/ops.h>

static void destroy_dataset(void *self) {
    rl_dataset *dataset = self;
    rl_drop(dataset->x);
    rl_drop(dataset->y);
}

const rl_class rl_dataset_class = {.name = "dataset", .destroy = destroy_dataset};

static bool same_device(reel_device a, reel_device b) {
    return a.kind == b.kind && a.index == b.index;
}

static bool check_samples(reel_tensor x, const char *name) {
    return RL_REQUIRE(reel_rank(x) > 0, REEL_ERROR_SHAPE,
                      "a dataset's samples lie along axis 0, but %s is a single value", name);
}

static bool check_labels(reel_tensor x, const char *x_name, reel_tensor y, const char *y_name) {
    reel_shape x_shape = reel_shape_of(x), y_shape = reel_shape_of(y);
    reel_device x_device = reel_device_of(x), y_device = reel_device_of(y);
    return check_samples(y, y_name) &&
           RL_REQUIRE(x_shape.dim[0] == y_shape.dim[0], REEL_ERROR_SHAPE,
                      "a dataset needs as many labels as samples, but %s is %s and %s is %s",
                      x_name, RL_SHAPE_TEXT(x_shape), y_name, RL_SHAPE_TEXT(y_shape)) &&
           RL_REQUIRE(same_device(x_device, y_device), REEL_ERROR_DEVICE,
                      "a dataset lies on one device, but %s is on %s and %s is on %s", x_name,
                      reel_device_name(x_device), y_name, reel_device_name(y_device));
}

static rl_object *hold_detached(reel_tensor x) {
    reel_scope scope = reel_scope_open();
    rl_object *held = rl_hold(rl_use(reel_evaluate(reel_detach(x)), NULL));
    reel_scope_close(scope);
    return held;
}

/* The names are for messages. */
static reel_dataset dataset_of(reel_tensor x, const char *x_name, reel_tensor y,
                               const char *y_name) {
    if (!check_samples(x, x_name) || (y && !check_labels(x, x_name, y, y_name))) return rl_invalid;
    rl_dataset *dataset = rl_object_new(&rl_dataset_class, sizeof *dataset);
    if (!dataset) return rl_invalid;
    dataset->x = hold_detached(x);
    dataset->y = y ? hold_detached(y) : NULL;
    dataset->size = reel_size(x, 0);
    dataset->device = reel_device_of(x);
    return rl_handle_of(dataset);
}

reel_dataset reel_dataset_of(reel_tensor x, reel_tensor y) { return dataset_of(x, "x", y, "y"); }

reel_dataset reel_dataset_idx(const char *samples_path, const char *labels_path) {
    reel_scope scope = reel_scope_open();
    reel_tensor x = reel_read_idx(samples_path), y = reel_read_idx(labels_path);
    reel_dataset dataset = reel_ok() ? dataset_of(x, samples_path, y, labels_path) : rl_invalid;
    reel_scope_return_object(scope, dataset);
    return dataset;
}

int64_t reel_dataset_size(reel_dataset dataset) {
    const rl_dataset *self = rl_lookup(dataset, &rl_dataset_class);
    return self ? self->size : 0;
}

/* Always a copy, so that writing to a batch cannot change the dataset. */
static reel_tensor take_rows(reel_tensor all, reel_tensor order, int64_t first, int64_t count) {
    reel_scope scope = reel_scope_open();
    reel_device device = reel_default_device();
    reel_tensor rows = reel_slice(order ? order : all, 0, first, first + count, 1);
    if (order) rows = reel_index_select(all, 0, rows);
    if (!same_device(reel_device_of(all), device))
        rows = reel_to_device(rows, device);
    else if (!order)
        rows = reel_clone(rows);
    return reel_scope_return(scope, rows);
}

reel_batch rl_dataset_take(const rl_dataset *dataset, reel_tensor order, int64_t first,
                           int64_t count) {
    reel_batch batch = {.x = take_rows(dataset->x->handle, order, first, count), .size = count};
    if (dataset->y) batch.y = take_rows(dataset->y->handle, order, first, count);
    return batch;
}
