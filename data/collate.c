#include "data/collate.h"

#include "autograd/tensor.h"
#include "data/sample.h"
#include "io/printable.h"

#include <inttypes.h>
#include <math.h>
#include <reel/ops.h>
#include <string.h>

/* An empty batch is cut from one sample, which shows what the fields are. */
typedef struct stack {
    const reel_sample *samples;
    int64_t count; /* at least 1 */
    int64_t rows;  /* `count`, or 0 */
} stack;

static const rl_sample *sample_at(const stack *all, int64_t i) {
    return rl_lookup(all->samples[i], &rl_sample_class);
}

static const rl_array *array_at(const stack *all, int64_t i, const char *name) {
    return &rl_sample_find(sample_at(all, i), name)->array;
}

static void check_has_fields_of(const rl_sample *sample, const rl_sample *other) {
    for (int i = 0; i < other->fields.count; i++)
        if (!rl_sample_find(sample, other->fields.items[i].name))
            reel_fail(REEL_ERROR_SHAPE,
                      "sample %" PRId64 " has no field '%s', but sample %" PRId64 " has",
                      sample->index, RL_PRINTABLE(other->fields.items[i].name), other->index);
}

static bool check_names(const stack *all, const rl_padding *padding) {
    const rl_sample *first = sample_at(all, 0);
    if (first->fields.count == 0)
        reel_fail(REEL_ERROR_ARGUMENT, "sample %" PRId64 " has no fields", first->index);
    for (int i = 0; i < padding->count; i++)
        if (!rl_sample_find(first, padding->fields[i].field))
            reel_fail(REEL_ERROR_ARGUMENT, "sample %" PRId64 " has no field '%s' to pad",
                      first->index, RL_PRINTABLE(padding->fields[i].field));
    for (int i = 0; i < first->fields.count; i++)
        if (rl_is_added(rl_role_of(padding, first->fields.items[i].name)))
            reel_fail(REEL_ERROR_ARGUMENT, "padding cannot add '%s': the samples have that field",
                      RL_PRINTABLE(first->fields.items[i].name));
    for (int64_t i = 1; i < all->count; i++) {
        check_has_fields_of(sample_at(all, i), first);
        check_has_fields_of(first, sample_at(all, i));
    }
    return reel_ok();
}

static bool same_but_for_length(reel_shape a, reel_shape b) {
    a.dim[0] = b.dim[0];
    return rl_same_shape(&a, &b);
}

static void check_like_first(const stack *all, int64_t i, const char *name, bool padded) {
    const rl_array *first = array_at(all, 0, name), *own = array_at(all, i, name);
    const reel_shape *wanted = &first->layout.shape, *shape = &own->layout.shape;
    bool can_pad = same_but_for_length(*shape, *wanted);
    reel_status status = own->dtype != first->dtype                          ? REEL_ERROR_DTYPE
                         : own->storage->device != first->storage->device    ? REEL_ERROR_DEVICE
                         : (padded ? can_pad : rl_same_shape(shape, wanted)) ? REEL_OK
                                                                             : REEL_ERROR_SHAPE;
    if (status == REEL_OK) return;
    reel_fail(status,
              "field '%s' is %s %s on %s in sample %" PRId64 ", but %s %s on %s in sample %" PRId64
              "%s",
              RL_PRINTABLE(name), reel_dtype_name(own->dtype), RL_SHAPE_TEXT(*shape),
              reel_device_name(own->storage->device->id), sample_at(all, i)->index,
              reel_dtype_name(first->dtype), RL_SHAPE_TEXT(*wanted),
              reel_device_name(first->storage->device->id), sample_at(all, 0)->index,
              status == REEL_ERROR_SHAPE && can_pad ? ": see the loader's .pad option" : "");
}

/* Samples lie one after another, each in the first one's memory order, so that images which were
 * decoded channels-last stay so. */
static rl_layout stacked_layout(int64_t rows, const reel_shape *each, const rl_layout *model) {
    if (!rl_check_rank(each->rank + 1) || !rl_check_shape(each)) return (rl_layout){0};
    rl_layout one = rl_dense_like(each, model);
    rl_layout all = {.shape = {.rank = each->rank + 1, .dim = {rows}}, .stride = {rl_numel(each)}};
    memcpy(all.shape.dim + 1, each->dim, (size_t)each->rank * sizeof *each->dim);
    memcpy(all.stride + 1, one.stride, (size_t)each->rank * sizeof *one.stride);
    return all;
}

static void copy_rows(const stack *all, const char *name, reel_tensor batch) {
    for (int64_t i = 0; i < all->rows && reel_ok(); i++) {
        const rl_array *sample = array_at(all, i, name);
        rl_array row = *rl_array_of(batch);
        row.offset = i * row.layout.stride[0];
        rl_remove_axis(&row.layout, 0);
        row.layout.shape = sample->layout.shape;
        if (rl_numel(&row.layout.shape) > 0) rl_compute_into(&row, RL_CAST, sample, 1);
    }
}

static reel_tensor unwritten_rows(const stack *all, const char *name, const reel_shape *each) {
    const rl_array *first = array_at(all, 0, name);
    rl_layout layout = stacked_layout(all->rows, each, &first->layout);
    return reel_ok() ? rl_wrap(rl_array_new(first->storage->device, first->dtype, &layout))
                     : rl_invalid;
}

/* As u8, -100 would become a label like any other. */
static bool check_value(const reel_padding *rule, reel_dtype dtype) {
    double value = rule->value;
    double values = dtype == REEL_BOOL ? 2 : exp2(8 * (double)reel_dtype_size(dtype));
    double least = dtype == REEL_BOOL || dtype == REEL_U8 ? 0 : -values / 2;
    return RL_REQUIRE(reel_dtype_is_float(dtype) ||
                          (value == floor(value) && value >= least && value < least + values),
                      REEL_ERROR_DTYPE, "field '%s' is %s, which cannot hold the padding value %g",
                      RL_PRINTABLE(rule->field), reel_dtype_name(dtype), value);
}

static reel_tensor padded_rows(const stack *all, const reel_padding *rule, int64_t multiple) {
    const rl_array *first = array_at(all, 0, rule->field);
    reel_shape each = first->layout.shape;
    if (!RL_REQUIRE(each.rank > 0, REEL_ERROR_SHAPE,
                    "field '%s' is a single value, so it has no length to pad",
                    RL_PRINTABLE(rule->field)) ||
        !check_value(rule, first->dtype))
        return rl_invalid;
    for (int64_t i = 1; i < all->count; i++)
        each.dim[0] = RL_MAX(each.dim[0], array_at(all, i, rule->field)->layout.shape.dim[0]);
    each.dim[0] = rl_round_up(each.dim[0], multiple);
    return reel_full_like(unwritten_rows(all, rule->field, &each), rule->value);
}

static void add_lengths(const stack *all, const reel_padding *rule, reel_params batch) {
    reel_tensor lengths = rl_empty(REEL_I64, rl_row_major(&REEL_SHAPE(all->rows)));
    int64_t *length = rl_read(lengths).data;
    if (!reel_ok()) return;
    for (int64_t i = 0; i < all->rows; i++)
        length[i] = array_at(all, i, rule->field)->layout.shape.dim[0];
    if (rule->lengths) reel_params_add(batch, rule->lengths, lengths);
    if (!rule->padding_mask) return;
    reel_tensor places = reel_arange(reel_size(reel_params_get(batch, rule->field), 1), REEL_I64);
    reel_params_add(batch, rule->padding_mask, reel_ge(places, reel_unsqueeze(lengths, 1)));
}

static reel_tensor stack_field(const stack *all, const char *name, const rl_padding *padding) {
    const reel_padding *rule = NULL;
    for (int i = 0; i < padding->count; i++)
        if (strcmp(padding->fields[i].field, name) == 0) rule = &padding->fields[i];
    for (int64_t i = 1; i < all->count; i++) check_like_first(all, i, name, rule != NULL);
    reel_tensor rows = rule ? padded_rows(all, rule, padding->multiple)
                            : unwritten_rows(all, name, &array_at(all, 0, name)->layout.shape);
    copy_rows(all, name, rows);
    return rows;
}

static reel_params stack_fields(const stack *all, const rl_padding *padding) {
    if (!check_names(all, padding)) return rl_invalid;
    reel_params batch = reel_params_new();
    const rl_sample *first = sample_at(all, 0);
    for (int i = 0; i < first->fields.count; i++) {
        const char *name = first->fields.items[i].name;
        reel_params_add(batch, name, stack_field(all, name, padding));
    }
    for (int i = 0; i < padding->count; i++) add_lengths(all, &padding->fields[i], batch);
    return batch;
}

reel_params rl_collate(rl_dataset *dataset, const rl_request *request, const rl_padding *padding) {
    if (dataset->kind->take && padding->count == 0) return dataset->kind->take(dataset, request);
    const rl_request any_one = {(const int64_t[]){0}, 1, request->seed, request->epoch, 0};
    const rl_request *asked = request->count ? request : &any_one;
    reel_sample *samples = rl_calloc((size_t)asked->count, sizeof(reel_sample));
    if (!samples) return rl_invalid;
    for (int64_t i = 0; i < asked->count; i++) samples[i] = rl_sample_new(asked, i);
    rl_dataset_fill(dataset, asked, samples);
    reel_params batch = reel_ok()
                            ? stack_fields(&(stack){samples, asked->count, request->count}, padding)
                            : rl_invalid;
    free(samples);
    return batch;
}
