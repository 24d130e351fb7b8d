/* Reading a case's entries, and comparing with them. */
#include "base/shape.h"
#include "tests/reference/reference.h"

#include <string.h>

static void fail_case(const trial *c, const char *key, const char *problem) {
    fail_msg("%s(%s) in %s: %s %s %s", c->recorded->name, c->recorded->description, c->mode, key,
             problem, reel_error_message());
}

static const entry *required(const trial *c, const char *key) {
    static const double nothing;
    static const entry none = {"", "", .values = &nothing};
    const entry *found = find_entry(c->recorded, "", key);
    if (!found) fail_case(c, key, "is not recorded");
    return found ? found : &none;
}

bool has(const trial *c, const char *key) { return find_entry(c->recorded, "", key); }
double number(const trial *c, const char *key) { return *required(c, key)->values; }
int64_t integer(const trial *c, const char *key) { return (int64_t)number(c, key); }
const char *text(const trial *c, const char *key) { return required(c, key)->text; }

bool text_is(const trial *c, const char *key, const char *word) {
    return has(c, key) && text(c, key) && strcmp(text(c, key), word) == 0;
}

reel_shape list(const trial *c, const char *key) {
    const entry *found = required(c, key);
    reel_shape result = {(int)rl_numel(&found->shape)};
    assert_in_range(result.rank, 0, REEL_MAX_RANK);
    for (int i = 0; i < result.rank; i++) result.dim[i] = (int64_t)found->values[i];
    return result;
}

/* Converted on the host, so that a GPU compiles nothing for it. */
static reel_tensor tensor_from(const entry *e, reel_dtype dtype) {
    reel_device device = reel_default_device();
    reel_scope scope = reel_scope_open();
    reel_use_device(REEL_CPU);
    reel_tensor x = reel_cast(reel_from_array(e->values, e->shape, REEL_F64),
                              e->dtype == REEL_F64 ? dtype : e->dtype);
    return reel_scope_return(scope, reel_to_device(reel_materialize(x), device));
}

reel_tensor tensor(const trial *c, const char *key) {
    return has(c, key) ? tensor_from(required(c, key), c->dtype) : NULL;
}

static int load_list(const trial *c, reel_params list) {
    int loaded = 0;
    for (int i = 0; i < reel_params_count(list); i++) {
        reel_tensor x = reel_params_at(list, i);
        if (!reel_dtype_is_float(reel_dtype_of(x))) continue;
        const entry *state = find_entry(c->recorded, "state.", reel_params_name(list, i));
        reel_shape shape = reel_shape_of(x);
        if (state && rl_same_shape(&state->shape, &shape))
            reel_copy_in(x, state->values, REEL_F64, NULL);
        else
            fail_case(c, reel_params_name(list, i), "is not in PyTorch's module with that shape");
        loaded++;
    }
    return loaded;
}

void load_state(const trial *c, reel_module module) {
    reel_module_to_dtype(module, c->dtype);
    int unused = -load_list(c, reel_parameters(module)) - load_list(c, reel_buffers(module));
    for (int i = 0; i < c->recorded->entries.count; i++)
        unused += strncmp(c->recorded->entries.items[i].key, "state.", 6) == 0;
    if (unused || !reel_ok()) fail_case(c, "the module", "lacks some of PyTorch's state");
}

/* The first element that is off, or -1. */
static int64_t first_difference(const double *actual, const double *expected, int64_t count,
                                double tolerance) {
    double scale = 1;
    for (int64_t i = 0; i < count; i++)
        if (isfinite(expected[i])) scale = fmax(scale, fabs(expected[i]));
    for (int64_t i = 0; i < count; i++) {
        bool close = isfinite(expected[i])
                         ? isfinite(actual[i]) && fabs(actual[i] - expected[i]) <=
                                                      tolerance * (fabs(expected[i]) + scale)
                         : actual[i] == expected[i] || (isnan(actual[i]) && isnan(expected[i]));
        if (!close) return i;
    }
    return -1;
}

void expect(const trial *c, const char *key, reel_tensor actual, double tolerance) {
    const entry *expected = required(c, key);
    if (!actual || !reel_ok()) fail_case(c, key, "is missing.");
    reel_shape shape = reel_shape_of(actual);
    reel_dtype dtype = reel_dtype_of(actual);
    char problem[512];
    snprintf(problem, sizeof problem, "is %s%s, not %s%s", reel_dtype_name(dtype),
             RL_SHAPE_TEXT(shape), reel_dtype_name(expected->dtype),
             RL_SHAPE_TEXT(expected->shape));
    if (!rl_same_shape(&shape, &expected->shape) ||
        (reel_dtype_is_float(dtype) ? REEL_F64 : dtype) != expected->dtype)
        fail_case(c, key, problem);
    double *values = test_calloc((size_t)rl_numel(&shape) + 1, sizeof *values);
    reel_copy_out(actual, values, REEL_F64, NULL);
    int64_t at = first_difference(values, expected->values, rl_numel(&shape),
                                  reel_dtype_is_float(dtype) ? tolerance : 0);
    if (at >= 0)
        snprintf(problem, sizeof problem, "has %.17g at %lld, not %.17g", values[at], (long long)at,
                 expected->values[at]);
    test_free(values);
    if (at >= 0 || !reel_ok()) fail_case(c, key, problem);
}
