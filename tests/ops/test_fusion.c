/* Random expression graphs give the same bits with fusion on and off. Each graph is played twice
 * from one seed. All axes have one size or size 1, so any two tensors broadcast. */
#include "backend/program.h"
#include "tests/ops/numbers.h"
#include "tests/ops/place.h"

#include <string.h>

enum { INPUTS = 6, MOVES = 30, MAX_NODES = INPUTS + MOVES, MAX_READINGS = 3 * MAX_NODES };

typedef struct node {
    reel_tensor tensor;
    bool expanded; /* its elements may share memory, so it cannot be assigned to */
} node;

typedef struct reading {
    reel_dtype dtype;
    array bits; /* doubles, or 64-bit integers */
} reading;

typedef struct graph {
    int64_t side;
    bool with_writes, with_gradients;
    node nodes[MAX_NODES];
    reading readings[MAX_READINGS];
    int node_count, reading_count;
    reel_status backward_status;
} graph;

#define PICK(list) (list)[draw_below(LENGTH(list))]

static bool one_in(int count) { return draw_below(count) == 0; }

static reel_dtype any_float(void) { return REEL_F64 + draw_below(4); }

static reel_dtype any_dtype(void) { return one_in(4) ? REEL_I64 + draw_below(5) : any_float(); }

/* Half are recent, which makes graphs deep; the rest make them share subexpressions. */
static node any_node(const graph *g) {
    return g->nodes[g->node_count - 1 - draw_below(one_in(2) ? 3 : g->node_count)];
}

static reel_tensor any_number(const graph *g) {
    reel_tensor x = any_node(g).tensor;
    return reel_dtype_of(x) == REEL_BOOL ? reel_cast(x, REEL_U8) : x;
}

static reel_tensor real(reel_tensor x) {
    return reel_dtype_is_float(reel_dtype_of(x)) ? x : reel_cast(x, REEL_F32);
}

static reel_tensor any_operand(const graph *g) {
    if (!one_in(4)) return any_number(g);
    return one_in(3) ? reel_integer(draw_below(7) - 3) : reel_scalar(draw_between(-2, 2));
}

static void read_tensor(graph *g, reel_tensor x) {
    reading r = {reel_dtype_of(x), new_array(reel_shape_of(x))};
    reel_copy_out(x, r.bits.value, reel_dtype_is_float(r.dtype) ? REEL_F64 : REEL_I64, NULL);
    g->readings[g->reading_count++] = r;
}

static reel_tensor unary(reel_tensor x) {
    static reel_tensor (*const exact[])(reel_tensor) = {
        reel_neg, reel_abs, reel_square, reel_floor, reel_relu, reel_clone, reel_round, reel_sign};
    static reel_tensor (*const anywhere[])(reel_tensor) = {
        reel_exp,  reel_sin,       reel_cos,  reel_tanh, reel_erf,  reel_sigmoid, reel_silu,
        reel_gelu, reel_gelu_tanh, reel_atan, reel_erfc, reel_mish, reel_selu};
    static reel_tensor (*const positive[])(reel_tensor) = {reel_sqrt, reel_rsqrt, reel_log,
                                                           reel_log1p, reel_lgamma};
    if (one_in(3)) return PICK(exact)(x);
    if (one_in(3)) return PICK(positive)(reel_add(reel_abs(real(x)), reel_scalar(0.1)));
    return one_in(10) ? reel_dropout(real(x), 0.25) : PICK(anywhere)(real(x));
}

/* Draws are made in statements of their own, since C leaves the order of arguments open. */
static reel_tensor combine(const graph *g, reel_tensor x) {
    static reel_tensor (*const arithmetic[])(reel_tensor, reel_tensor) = {
        reel_add, reel_add,     reel_sub,     reel_mul,       reel_mul,
        reel_div, reel_maximum, reel_minimum, reel_remainder, reel_hypot};
    static reel_tensor (*const compare[])(reel_tensor, reel_tensor) = {reel_eq, reel_ne, reel_lt,
                                                                       reel_le, reel_gt, reel_ge};
    reel_tensor y = any_operand(g);
    reel_tensor z = any_operand(g);
    switch (draw_below(10)) {
    case 0: return reel_fma(x, y, z);
    case 1: return reel_where(PICK(compare)(x, y), z, x);
    case 2: return reel_pow(reel_sigmoid(x), reel_tanh(y));
    case 3: return PICK(arithmetic)(y, x);
    default: return PICK(arithmetic)(x, y);
    }
}

/* More steps and more inputs than one program holds, with no handle left on the way. */
static reel_tensor long_chain(const graph *g, reel_tensor x) {
    reel_scope scope = reel_scope_open();
    for (int64_t i = RL_MAX_STEPS / 2 + draw_below(RL_MAX_STEPS); i > 0; i--) {
        reel_tensor fresh = reel_randn(REEL_SHAPE(g->side), any_float());
        x = one_in(2) ? reel_add(x, fresh) : reel_sin(combine(g, x));
        if (one_in(4)) x = reel_cast(x, any_float());
        x = reel_scope_keep_only(scope, x);
    }
    return reel_scope_return(scope, x);
}

static node any_view(const graph *g, node of) {
    reel_tensor x = of.tensor;
    int rank = reel_rank(x);
    if (rank == 0) return (node){reel_unsqueeze(x, 0), of.expanded};
    int axis = (int)draw_below(rank);
    int64_t index = draw_below(reel_size(x, axis));
    switch (draw_below(5)) {
    case 0: return (node){reel_select(x, axis, index), of.expanded};
    case 1: return (node){reel_slice(x, axis, index, index + 1, 1), of.expanded};
    case 2: return (node){reel_expand(x, REEL_SHAPE(g->side, g->side, g->side)), true};
    case 3: return (node){reel_contiguous(x), of.expanded};
    default: return (node){reel_transpose(x, axis, -1), of.expanded};
    }
}

static reel_tensor reduction(reel_tensor x) {
    static reel_tensor (*const reduce[])(reel_tensor, reel_axes, bool) = {reel_sum, reel_mean,
                                                                          reel_max, reel_min};
    int rank = reel_rank(x);
    if (rank == 0) return reel_clone(x);
    int axis = (int)draw_below(rank);
    if (one_in(5)) return reel_softmax(real(x), axis);
    reel_axes axes = one_in(4) ? REEL_ALL_AXES : REEL_AXES(axis);
    bool keep_dims = one_in(2);
    return PICK(reduce)(real(x), axes, keep_dims);
}

static bool fits(reel_shape value, reel_shape target) {
    return value.rank <= target.rank &&
           count_of(broadcast_shape(value, target)) == count_of(target);
}

/* The value is often a pending expression of the very memory that it overwrites. */
static void overwrite(const graph *g) {
    node target = one_in(2) ? g->nodes[draw_below(INPUTS)] : any_node(g);
    if (one_in(2)) target = any_view(g, target);
    reel_tensor value = any_node(g).tensor;
    if (target.expanded || reel_requires_grad(target.tensor)) return;
    if (!fits(reel_shape_of(value), reel_shape_of(target.tensor)))
        value = reel_add(target.tensor, reel_scalar(0.75));
    reel_assign(target.tensor, reel_detach(value));
}

static node next_node(const graph *g) {
    node from = any_node(g);
    int64_t kind = draw_below(40);
    if (kind < 6) return any_view(g, from);
    if (kind < 11) return (node){reel_cast(from.tensor, any_dtype()), from.expanded};
    reel_tensor x = any_number(g);
    if (kind < 14) return (node){reduction(x)};
    if (kind < 15) return (node){long_chain(g, x)};
    return (node){kind < 24 ? unary(x) : combine(g, x)};
}

static node new_input(const graph *g) {
    reel_shape shape = {one_in(2) ? 3 : (int)draw_below(4)};
    for (int i = 0; i < shape.rank; i++) shape.dim[i] = one_in(5) ? 1 : g->side;
    reel_dtype dtype = any_dtype();
    array x = new_array(shape);
    for (int64_t i = 0; i < x.count; i++) x.value[i] = round_to(dtype, draw_between(-3, 3));
    reel_tensor input = place(&x, dtype, (layout)draw_below(REPEATED));
    if (g->with_gradients && reel_dtype_is_float(dtype) && !one_in(3))
        reel_set_requires_grad(input, true);
    return (node){input};
}

static void read_gradients(graph *g) {
    reel_tensor loss = reel_zeros(REEL_NO_DIMS, REEL_F32);
    for (int i = INPUTS; i < g->node_count; i++)
        if (one_in(4))
            loss = reel_add(loss, reel_mean(real(g->nodes[i].tensor), REEL_ALL_AXES, false));
    if (!reel_requires_grad(loss)) return;
    /* A write may have changed a saved tensor, which must then be an error both times. */
    g->backward_status = reel_backward(loss);
    if (g->with_writes && g->backward_status != REEL_OK) {
        assert_error(REEL_ERROR_GRADIENT, "changed");
        return;
    }
    for (int i = 0; i < INPUTS; i++) {
        reel_tensor input = g->nodes[i].tensor;
        if (reel_requires_grad(input) && reel_grad(input)) read_tensor(g, reel_grad(input));
    }
}

static void play(graph *g, uint64_t seed, bool fusion) {
    reel_scope scope = reel_scope_open();
    reel_set_fusion(fusion);
    reel_seed(seed);
    seed_draws(seed);
    while (g->node_count < MAX_NODES && reel_ok()) {
        node made = g->node_count < INPUTS ? new_input(g) : next_node(g);
        g->nodes[g->node_count++] = made;
        if (g->node_count <= INPUTS) continue;
        if (g->with_writes && one_in(5)) overwrite(g);
        if (one_in(12)) read_tensor(g, any_node(g).tensor);
    }
    assert_ok();
    if (g->with_gradients) read_gradients(g);
    for (int i = MAX_NODES - 1; i >= 0; i--)
        if (i < INPUTS || one_in(2)) read_tensor(g, g->nodes[i].tensor);
    assert_ok();
    reel_scope_close(scope);
}

/* Returns how many of the values are NaN, which would match whatever had gone wrong. */
static int64_t compare_readings(const reading *a, const reading *b, uint64_t seed) {
    assert_int_equal(a->dtype, b->dtype);
    assert_int_equal(a->bits.count, b->bits.count);
    int64_t nans = 0;
    for (int64_t i = 0; i < a->bits.count; i++) {
        const double *x = &a->bits.value[i], *y = &b->bits.value[i];
        if (reel_dtype_is_float(a->dtype) && isnan(*x) && isnan(*y))
            nans++;
        else if (memcmp(x, y, sizeof *x) != 0)
            fail_msg("graph %d: element %lld of a %s tensor is %a fused, and %a not", (int)seed,
                     (long long)i, reel_dtype_name(a->dtype), *x, *y);
    }
    return nans;
}

static void compare_graphs(graph kind, uint64_t first_seed, uint64_t count) {
    /* A GPU compiles a kernel for each new program, and nearly all of these are new. */
    if (test_device().kind != REEL_DEVICE_CPU) count = count / 100 + 1;
    int64_t values = 0, nans = 0;
    for (uint64_t seed = first_seed; seed < first_seed + count; seed++) {
        graph fused = kind, plain = kind;
        play(&fused, seed, true);
        play(&plain, seed, false);
        assert_int_equal(fused.backward_status, plain.backward_status);
        assert_int_equal(fused.reading_count, plain.reading_count);
        for (int i = 0; i < fused.reading_count; i++) {
            nans += compare_readings(&fused.readings[i], &plain.readings[i], seed);
            values += fused.readings[i].bits.count;
        }
        free_arrays(0);
    }
    assert_true(nans < values / 4);
}

/* The total takes as many inputs as a program can, until its shared part becomes one more. */
TEST(a_program_outgrows_its_inputs_after_it_is_deferred) {
    for (int assigned = 0; assigned < 2; assigned++) {
        reel_tensor x = VECTOR(1), shared = reel_neg(x), total = reel_sub(x, shared);
        for (int i = 1; i < RL_MAX_INPUTS; i++) total = reel_add(total, VECTOR(10));
        reel_materialize(shared);
        reel_tensor copy = VECTOR(0);
        if (assigned) reel_assign(copy, total);
        assert_values(assigned ? copy : total, 0, 2 + 10 * (RL_MAX_INPUTS - 1));
    }
}

/* A fused program may walk its elements in another order, which gives each other neighbours. */
TEST(a_result_does_not_depend_on_its_neighbours) {
    reel_tensor (*const periodic[])(reel_tensor) = {reel_sin, reel_cos, reel_tan};
    for (reel_dtype dtype = REEL_F64; dtype <= REEL_F32; dtype++) {
        reel_tensor calm = reel_uniform(REEL_SHAPE(20000, 2), -14, 14, dtype),
                    wild = reel_clone(calm);
        reel_assign(reel_select(wild, 1, 1), reel_scalar(1e20));
        for (int i = 0; i < LENGTH(periodic); i++)
            assert_same_bits(reel_select(periodic[i](calm), 1, 0),
                             reel_select(periodic[i](wild), 1, 0));
    }
}

TEST(expressions) { compare_graphs((graph){.side = 9}, 1000, 200); }

TEST(expressions_with_writes) {
    compare_graphs((graph){.side = 5, .with_writes = true}, 2000, 400);
}

TEST(gradients) { compare_graphs((graph){.side = 9, .with_gradients = true}, 3000, 200); }

TEST(gradients_with_writes) {
    compare_graphs((graph){.side = 3, .with_writes = true, .with_gradients = true}, 4000, 400);
}

TEST(expressions_across_threads) {
    reel_set_threads(3);
    compare_graphs((graph){.side = 47, .with_writes = true}, 5000, 4);
    compare_graphs((graph){.side = 47, .with_gradients = true}, 6000, 4);
}

int main(void) {
    const struct CMUnitTest tests[] = {
        DEVICE_CASE(a_program_outgrows_its_inputs_after_it_is_deferred),
        DEVICE_CASE(a_result_does_not_depend_on_its_neighbours),
        DEVICE_CASE(expressions),
        DEVICE_CASE(expressions_with_writes),
        DEVICE_CASE(gradients),
        DEVICE_CASE(gradients_with_writes),
        DEVICE_CASE(expressions_across_threads),
    };
    return cmocka_run_group_tests(tests, NULL, NULL);
}
