/* Runs the trials of a case on the device, and judges what comes out. */
#include "tests/ops/trial.h"

enum { EVERY_INPUT = -1 };

/* One way to run a trial. Nothing in it may change a result by more than its tolerance. */
typedef struct arrangement {
    const char *name;
    layout first, others, incoming;
    int threads;
    int only; /* the one input whose gradient is wanted, since each saves different tensors */
} arrangement;

static const arrangement arrangements[] = {
    {"dense", DENSE, DENSE, DENSE, 3, EVERY_INPUT},
    {"channels-last", CHANNELS_LAST, CHANNELS_LAST, CHANNELS_LAST, 1, EVERY_INPUT},
    {"strided", STRIDED, STRIDED, STRIDED, 3, EVERY_INPUT},
    {"padded", PADDED, PADDED, PADDED, 1, EVERY_INPUT},
    {"transposed", TRANSPOSED, TRANSPOSED, TRANSPOSED, 3, EVERY_INPUT},
    {"first transposed", TRANSPOSED, DENSE, DENSE, 1, EVERY_INPUT},
    {"others transposed", DENSE, TRANSPOSED, REVERSED, 3, EVERY_INPUT},
    {"first reversed", REVERSED, PADDED, TRANSPOSED, 1, EVERY_INPUT},
    {"gradient of input 0", DENSE, DENSE, DENSE, 1, 0},
    {"gradient of input 1", DENSE, DENSE, DENSE, 1, 1},
    {"gradient of input 2", DENSE, DENSE, DENSE, 1, 2},
};
static const arrangement repeated = {"repeated", REPEATED, DENSE, REPEATED, 1, EVERY_INPUT};
static const arrangement *const plain = &arrangements[0];

/* A case with more elements than this is dense, and takes turns at the other layouts. */
enum { SMALL = 20000, LAYOUT_ARRANGEMENTS = 8 };

static int64_t runs;

int64_t runs_checked(void) { return runs; }

static void print_shape(const char *label, reel_shape shape) {
    print_error(" %s[", label);
    for (int i = 0; i < shape.rank; i++)
        print_error(i ? ", %lld" : "%lld", (long long)shape.dim[i]);
    print_error("]");
}

static void fail_run(const trial *t, const arrangement *how) {
    const op_case *c = t->c;
    print_error("in %s of %s", c->row->name, reel_dtype_name(t->dtype));
    for (int k = 0; k < MAX_OPERANDS; k++)
        if (c->in[k].kind != ABSENT) print_shape("", c->in[k].shape);
    print_shape("with dims ", c->dims);
    print_shape("giving ", t->result.shape);
    print_error(", axis %d, %s, %d threads. %s\n", c->axis, how->name, how->threads,
                reel_error_message());
    reel_clear_error();
    fail();
}

static bool has_form(reel_tensor x, reel_shape shape, reel_dtype dtype) {
    if (!x || !reel_ok()) return false;
    bool same = reel_rank(x) == shape.rank && reel_dtype_of(x) == dtype &&
                reel_device_of(x).kind == reel_default_device().kind;
    for (int i = 0; same && i < shape.rank; i++) same = reel_size(x, i) == shape.dim[i];
    if (same) return true;
    print_shape("got ", reel_shape_of(x));
    print_error(" %s, not %s\n", reel_dtype_name(reel_dtype_of(x)), reel_dtype_name(dtype));
    return false;
}

/* An element may be off by of_value * |value| + of_terms * terms + underflow. */
typedef struct tolerance {
    double of_value, of_terms, underflow;
} tolerance;

static tolerance tolerance_for(roundings count, double repeats, reel_dtype dtype) {
    if (!reel_dtype_is_float(dtype) || count.stored + count.computed == 0) return (tolerance){0};
    reel_dtype arithmetic = arithmetic_dtype(dtype);
    /* The second part is for the reference's own error. */
    double stored = unit_roundoff(dtype) + unit_roundoff(REEL_F64);
    double computed = unit_roundoff(arithmetic) + unit_roundoff(REEL_F64);
    return (tolerance){stored, count.stored * stored + (count.computed + repeats) * computed,
                       (1 + count.stored) * smallest_subnormal(dtype) +
                           smallest_normal(arithmetic)};
}

static bool is_close(double actual, double exact, double limit, reel_dtype dtype) {
    if (fabs(actual - exact) <= limit && isfinite(exact)) return true;
    if (isnan(exact)) return isnan(actual);
    /* An error within the limit may be the one that overflows. */
    if (isinf(actual) && isfinite(exact)) exact += copysign(limit, exact);
    return actual == round_to(dtype, exact);
}

static bool zeros_differ(double a, double b) {
    return a == 0 && b == 0 && !signbit(a) != !signbit(b);
}

static bool matches(const trial *t, reel_tensor x, const array *expected, reel_dtype dtype) {
    if (!has_form(x, expected->shape, dtype)) return false;
    tolerance allowed = tolerance_for(expected->roundings, t->repeats, dtype);
    bool signed_zeros = t->c->signed_zeros;
    array actual = fetch(x);
    for (int64_t i = 0; i < actual.count; i++) {
        double got = actual.value[i], exact = expected->value[i];
        double limit = allowed.of_value * fabs(exact) + allowed.of_terms * expected->terms[i] +
                       allowed.underflow;
        if (is_close(got, exact, limit, dtype) && !(signed_zeros && zeros_differ(got, exact)))
            continue;
        print_error("element %lld is %.17g, not %.17g within %.3g. The inputs hold", (long long)i,
                    got, exact, limit);
        for (int k = 0; k < MAX_OPERANDS; k++)
            if (t->in[k].count == actual.count) print_error(" %.17g", t->in[k].value[i]);
        print_error(" there.\n");
        return false;
    }
    return reel_ok();
}

static bool wants_gradient(const trial *t, const arrangement *how, int k) {
    return t->has_gradient[k] && (how->only == EVERY_INPUT || how->only == k);
}

/* Places the inputs in `in`, and returns the op's result after a backward pass through it. */
static reel_tensor run(const trial *t, const arrangement *how, reel_dtype dtype, reel_tensor *in) {
    bool backward = false;
    reel_set_threads(how->threads);
    for (int k = 0; k < MAX_OPERANDS; k++) {
        operand_kind kind = t->c->in[k].kind;
        if (kind == ABSENT) continue;
        in[k] = place(&t->in[k], operand_dtype(kind, dtype), k == 0 ? how->first : how->others);
        if (wants_gradient(t, how, k)) reel_set_requires_grad(in[k], true);
        backward |= wants_gradient(t, how, k);
    }
    reel_tensor y = t->c->row->family.run(t->c, in);
    /* A zero at a kink may have broken the repetition. */
    layout incoming = how->incoming == REPEATED && t->c->relu ? DENSE : how->incoming;
    if (backward && reel_ok())
        reel_backward(y, .gradient = place(&t->incoming, reel_dtype_of(y), incoming));
    return y;
}

static bool matches_finite_difference(const trial *t, int k, const array *gradient) {
    slope expected = finite_difference(t, k);
    double actual = 0, terms = 0;
    for (int64_t i = 0; i < gradient->count; i++) {
        actual += gradient->value[i] * expected.direction.value[i];
        terms += gradient->terms[i];
    }
    double limit = expected.tolerance + (double)gradient->count * unit_roundoff(REEL_F64) * terms;
    if (fabs(actual - expected.value) <= limit) return true;
    print_error("the gradient of input %d gives a slope of %.12g, not %.12g within %.3g\n", k,
                actual, expected.value, limit);
    return false;
}

/* The gradients in f64 on the CPU, with the terms and roundings that the reference noted. */
static void find_gradients(const trial *t, array *gradients) {
    for (int k = 0; k < MAX_OPERANDS; k++) gradients[k] = t->in[k];
    if (!t->incoming.value) return;
    reel_scope scope = reel_scope_open();
    reel_use_device(REEL_CPU);
    reel_tensor in[MAX_OPERANDS] = {0};
    run(t, plain, REEL_F64, in);
    for (int k = 0; k < MAX_OPERANDS; k++) {
        if (!t->has_gradient[k]) continue;
        reel_tensor gradient = reel_grad(in[k]);
        if (!has_form(gradient, t->in[k].shape, REEL_F64)) fail_run(t, plain);
        gradients[k].value = fetch(gradient).value;
        if (t->dtype == REEL_F64 && t->in[k].count > 0 &&
            !matches_finite_difference(t, k, &gradients[k]))
            fail_run(t, plain);
    }
    reel_scope_close(scope);
}

static void check_run(const trial *t, const arrangement *how, const array *gradients) {
    size_t mark = mark_arrays();
    reel_scope scope = reel_scope_open();
    reel_tensor in[MAX_OPERANDS] = {0};
    if (!matches(t, run(t, how, t->dtype, in), &t->result, t->result_dtype)) fail_run(t, how);
    for (int k = 0; k < MAX_OPERANDS; k++) {
        if (!wants_gradient(t, how, k)) continue;
        reel_dtype dtype = operand_dtype(t->c->in[k].kind, t->dtype);
        if (matches(t, reel_grad(in[k]), &gradients[k], dtype)) continue;
        print_error("in the gradient of input %d\n", k);
        fail_run(t, how);
    }
    reel_scope_close(scope);
    free_arrays(mark);
    runs++;
}

static bool is_small(const trial *t) {
    int64_t count = t->result.count;
    for (int k = 0; k < MAX_OPERANDS; k++) count += t->in[k].count;
    return count <= SMALL;
}

static void check_arrangements(const trial *t, const array *gradients) {
    int turn = 1 + (int)draw_below(LAYOUT_ARRANGEMENTS - 1);
    for (int i = 0; i < LENGTH(arrangements); i++) {
        const arrangement *how = &arrangements[i];
        if (how->only != EVERY_INPUT && !(t->has_gradient[how->only] && t->in[1].value)) continue;
        if (is_small(t) || how == plain || i == turn) check_run(t, how, gradients);
    }
}

static void check_refusal(const op_case *c, reel_dtype dtype) {
    reel_scope scope = reel_scope_open();
    reel_tensor in[MAX_OPERANDS] = {0};
    for (int k = 0; k < MAX_OPERANDS; k++)
        if (c->in[k].kind != ABSENT)
            in[k] = reel_zeros(c->in[k].shape, operand_dtype(c->in[k].kind, dtype));
    assert_ok();
    c->row->family.run(c, in);
    assert_error(REEL_ERROR_DTYPE, c->row->name, reel_dtype_name(dtype));
    reel_scope_close(scope);
}

void check_case_in(const op_case *c, reel_dtype dtype) {
    size_t mark = mark_arrays();
    array gradients[MAX_OPERANDS];
    trial t = draw_trial(c, dtype, false);
    find_gradients(&t, gradients);
    check_arrangements(&t, gradients);
    if (is_small(&t)) {
        t = draw_trial(c, dtype, true);
        find_gradients(&t, gradients);
        check_run(&t, &repeated, gradients);
    }
    free_arrays(mark);
}

void check_case(const op_case *c) {
    FOR_EACH_DTYPE(dtype) {
        if (c->row->dtypes >> dtype & 1)
            check_case_in(c, dtype);
        else
            check_refusal(c, dtype);
    }
}
