#include "autograd/array.h"

#include "autograd/expression.h"
#include "base/heap.h"

rl_array rl_array_unfilled(rl_device *device, reel_dtype dtype, const rl_layout *layout) {
    rl_array array = {.dtype = dtype, .layout = *layout};
    if (!rl_check_dtype(dtype) || !rl_check_shape(&layout->shape)) return array;
    array.storage = rl_calloc(1, sizeof(rl_storage));
    if (!array.storage) return array;
    atomic_init(&array.storage->references, 1);
    array.storage->device = device;
    array.storage->bytes = (size_t)rl_numel(&layout->shape) * reel_dtype_size(dtype);
    return array;
}

rl_array rl_array_new(rl_device *device, reel_dtype dtype, const rl_layout *layout) {
    rl_array array = rl_array_unfilled(device, dtype, layout);
    if (!array.storage) return array;
    rl_block *block = rl_block_take(device, array.storage->bytes);
    if (block)
        rl_house(array.storage, block);
    else
        rl_array_drop(&array);
    return array;
}

rl_array rl_array_carve(const rl_array *flat, size_t offset, reel_dtype dtype,
                        const rl_layout *layout) {
    char *data = rl_array_read(flat).data;
    if (!data) return (rl_array){0};
    rl_array part = rl_array_unfilled(flat->storage->device, dtype, layout);
    if (!part.storage) return part;
    part.storage->whole = rl_array_share(flat).storage;
    part.storage->data = data + offset;
    return part;
}

rl_array rl_array_share(const rl_array *array) {
    if (array->storage) array->storage->references++;
    return *array;
}

void rl_storage_drop(rl_storage *storage) {
    if (!storage || --storage->references > 0) return;
    if (storage->pending) rl_abandon(storage->pending);
    rl_block_give(storage->block);
    if (storage->release) storage->release(storage->release_context);
    rl_storage_drop(storage->whole);
    rl_storage_drop(storage->rounded);
    free(storage);
}

void rl_array_drop(rl_array *array) {
    rl_storage_drop(array->storage);
    array->storage = NULL;
}

rl_view rl_array_view(const rl_array *array) {
    rl_view view = {NULL, array->dtype, array->layout};
    if (array->storage && array->storage->data)
        view.data =
            (char *)array->storage->data + array->offset * (int64_t)reel_dtype_size(array->dtype);
    return view;
}

rl_view rl_array_read(const rl_array *array) {
    if (array->storage) rl_evaluate(array->storage);
    return rl_array_view(array);
}

rl_view rl_array_write(const rl_array *array) {
    if (array->storage && rl_settle(array->storage)) {
        array->storage->version++;
        array->storage->is_constant = false;
    }
    return rl_array_view(array);
}

void rl_offer_rounded(const rl_array *array, const rl_array *rounded) {
    if (!array->storage) return;
    array->storage->rounded_dtype = rounded->dtype;
    array->storage->rounded = rl_array_share(rounded).storage;
}

rl_array rl_take_rounded(const rl_array *array, reel_dtype dtype) {
    rl_storage *storage = array->storage;
    if (!storage->rounded || storage->rounded_dtype != dtype || storage->version > 0 ||
        storage->is_shared || !rl_is_dense(&array->layout) ||
        (size_t)rl_numel(&array->layout.shape) * reel_dtype_size(array->dtype) != storage->bytes)
        return (rl_array){0};
    return (rl_array){atomic_exchange(&storage->rounded, NULL), 0, dtype, false, array->layout};
}

/* One of the two devices is the CPU. */
static rl_array transfer_dense(const rl_array *array, rl_device *device) {
    if (!array->storage) return (rl_array){0};
    rl_view from = rl_array_read(array);
    rl_array copy = rl_array_new(device, array->dtype, &array->layout);
    if (!copy.storage) return copy;
    if (device == rl_cpu())
        RL_RUN(array->storage->device, download, copy.storage->data, from.data,
               copy.storage->bytes);
    else
        RL_RUN(device, upload, copy.storage->data, from.data, copy.storage->bytes);
    return copy;
}

rl_array rl_array_transfer(const rl_array *array, rl_device *device) {
    if (!array->storage) return (rl_array){0};
    bool direct = device == rl_cpu() || array->storage->device == rl_cpu();
    if (direct && rl_is_dense(&array->layout)) return transfer_dense(array, device);
    rl_array staged = direct ? rl_defer(RL_CAST, array->dtype, NULL, array, 1)
                             : rl_array_transfer(array, rl_cpu());
    rl_array copy = transfer_dense(&staged, device);
    rl_array_drop(&staged);
    return copy;
}
