/* Runs one case of a function or a module in each mode. */
#include "tests/reference/reference.h"

#include <string.h>

typedef struct mode {
    const char *name;
    double tolerance;
    reel_dtype dtype;
    bool second, column_major, autocast;
} mode;

static const mode modes[] = {
    {"f64", F64_TOLERANCE, REEL_F64},
    {"second", F64_TOLERANCE, REEL_F64, .second = true},
    {"f32", 32 * 0x1p-24, REEL_F32, .column_major = true},
    {"f16", 8 * 0x1p-11, REEL_F16},
    {"autocast", 8 * 0x1p-8, REEL_F32, .autocast = true},
};

typedef struct key {
    char text[128];
} key;

static key key_of(const char *prefix, const char *name) {
    key made;
    snprintf(made.text, sizeof made.text, "%s%s", prefix, name);
    return made;
}

static key numbered(const char *prefix, int index) {
    key made;
    snprintf(made.text, sizeof made.text, "%s%d", prefix, index);
    return made;
}

static int count_outputs(const trial *c) {
    int count = 0;
    while (has(c, numbered("out.", count).text)) count++;
    return count;
}

void run_module(trial *c) {
    reel_forward_many(c->module, c->in, c->inputs, c->out, count_outputs(c));
}

static reel_tensor column_major(reel_tensor x) {
    reel_axes reversed = {reel_rank(x)};
    for (int i = 0; i < reversed.rank; i++) reversed.dim[i] = reversed.rank - 1 - i;
    return reel_permute(reel_contiguous(reel_permute(x, reversed)), reversed);
}

static void place_inputs(trial *c, const mode *how) {
    c->inputs = (int)integer(c, "inputs");
    assert_in_range(c->inputs, 0, MAX_TENSORS);
    for (int i = 0; i < c->inputs; i++) {
        c->in[i] = tensor(c, numbered("in.", i).text);
        if (c->in[i] && how->column_major) c->in[i] = column_major(c->in[i]);
        if (has(c, numbered("grad.in.", i).text)) reel_set_requires_grad(c->in[i], true);
    }
}

/* What PyTorch took gradients of, in its order. */
enum { MAX_LEAVES = 96 };
typedef struct leaves {
    int count;
    const char *name[MAX_LEAVES];
    reel_tensor tensor[MAX_LEAVES];
} leaves;

static leaves find_leaves(const trial *c) {
    leaves found = {0};
    for (int i = 0; i < c->recorded->entries.count; i++) {
        const char *name = c->recorded->entries.items[i].key;
        if (strncmp(name, "grad.", 5) != 0) continue;
        assert_in_range(found.count, 0, MAX_LEAVES - 1);
        name = found.name[found.count] = name + 5;
        found.tensor[found.count++] = strncmp(name, "in.", 3) == 0
                                          ? c->in[strtol(name + 3, NULL, 10)]
                                          : reel_module_tensor(c->module, name);
    }
    return found;
}

/* As in recorder.py. */
static reel_tensor weights(reel_tensor like, int number) {
    reel_scope scope = reel_scope_open();
    reel_use_device(REEL_CPU);
    double *values = test_calloc((size_t)reel_numel(like) + 1, sizeof *values);
    for (int64_t i = 0; i < reel_numel(like); i++)
        values[i] = ((double)((i * 37 + number * 11L) % 32) - 15.5) / 16;
    reel_tensor pattern =
        reel_cast(reel_from_array(values, reel_shape_of(like), REEL_F64), reel_dtype_of(like));
    test_free(values);
    return reel_scope_return(scope, reel_to_device(pattern, reel_device_of(like)));
}

static reel_tensor weighted_sum(const reel_tensor *tensors, int count) {
    reel_tensor total = reel_zeros(REEL_NO_DIMS, REEL_F64);
    for (int i = 0; i < count; i++)
        if (tensors[i] && reel_requires_grad(tensors[i]))
            total = reel_add(
                total, reel_sum(reel_mul(reel_materialize(tensors[i]), weights(tensors[i], i)),
                                REEL_ALL_AXES, false));
    return total;
}

static void expect_gradients(const trial *c, const char *prefix, const leaves *of,
                             const reel_tensor *found, double tolerance) {
    for (int i = 0; i < of->count; i++)
        expect(c, key_of(prefix, of->name[i]).text,
               found[i] ? found[i] : reel_full_like(of->tensor[i], 0), tolerance);
}

static void check_gradients(const trial *c, const mode *how) {
    leaves of = find_leaves(c);
    reel_tensor loss = weighted_sum(c->out, count_outputs(c)), first[MAX_LEAVES],
                second[MAX_LEAVES];
    if (of.count == 0) return;
    if (!how->second) {
        if (reel_requires_grad(loss)) reel_backward(loss);
        for (int i = 0; i < of.count; i++) first[i] = reel_grad(of.tensor[i]);
        bool may_differ = number(c, "kinks") != 0 && (how->autocast || how->dtype == REEL_F16);
        expect_gradients(c, "grad.", &of, first, may_differ ? INFINITY : how->tolerance);
    } else if (has(c, key_of("second.", of.name[0]).text)) {
        reel_gradients(loss, of.tensor, of.count, first, .create_graph = true,
                       .allow_unused = true);
        expect_gradients(c, "grad.", &of, first, how->tolerance);
        reel_gradients(weighted_sum(first, of.count), of.tensor, of.count, second,
                       .allow_unused = true);
        expect_gradients(c, "second.", &of, second, how->tolerance);
    }
}

static bool has_real_input(const trial *c) {
    for (int i = 0; i < c->inputs; i++)
        if (c->in[i] && reel_dtype_of(c->in[i]) == c->dtype) return true;
    return c->module;
}

/* Reals that are made from integers alone are f32 in every mode. */
static void check_outputs(const trial *c, const mode *how) {
    for (int i = 0; i < count_outputs(c); i++) {
        key name = numbered("out.", i);
        expect(c, name.text, c->out[i],
               has_real_input(c) ? how->tolerance : fmax(how->tolerance, 32 * 0x1p-24));
        reel_dtype dtype = reel_dtype_of(c->out[i]);
        if (reel_dtype_is_float(dtype) && has_real_input(c) && !how->autocast && dtype != c->dtype)
            fail_msg("%s in %s: %s is %s", c->recorded->name, c->mode, name.text,
                     reel_dtype_name(dtype));
    }
    reel_params buffers = c->module ? reel_buffers(c->module) : reel_params_new();
    for (int i = 0; i < reel_params_count(buffers); i++) {
        key name = key_of("after.", reel_params_name(buffers, i));
        if (has(c, name.text)) expect(c, name.text, reel_params_at(buffers, i), how->tolerance);
    }
}

static void check_in(const mode *how, const binding *bound, const recorded_case *recorded) {
    reel_scope scope = reel_scope_open();
    trial c = {recorded, how->name, how->dtype};
    place_inputs(&c, how);
    if (bound->make) {
        c.module = bound->make(&c);
        load_state(&c, c.module);
        if (number(&c, "training") == 0) reel_eval(c.module);
    }
    if (how->autocast) reel_autocast(reel_amp_new(.dtype = REEL_BF16));
    bound->run(&c);
    reel_autocast(NULL);
    check_outputs(&c, how);
    check_gradients(&c, how);
    reel_scope_close(scope);
}

void check_case(const binding *bound, const recorded_case *recorded) {
    const char *chosen = getenv("REEL_REFERENCE_MODES");
    for (int i = 0; i < RL_COUNT(modes); i++)
        if (!chosen || strstr(chosen, modes[i].name)) check_in(&modes[i], bound, recorded);
}
