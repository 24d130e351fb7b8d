#include "tests/ops/trial.h"

/* Inputs are multiples of GRID and directions of GRID / STEP, so a step rounds nothing. */
static const double GRID = 0x1p-44, STEP = 0x1p-24;

reel_dtype operand_dtype(operand_kind kind, reel_dtype dtype) {
    if (kind == INDEX) return REEL_I64;
    if (kind == MASK) return REEL_BOOL;
    return kind == DATA ? dtype : arithmetic_dtype(dtype);
}

static reel_dtype result_dtype(const op_case *c, reel_dtype dtype) {
    if (c->to) return c->to;
    switch (c->row->result) {
    case GIVES_FLOAT: return reel_dtype_is_float(dtype) ? dtype : REEL_F32;
    case WIDENS_INTEGER: return reel_dtype_is_float(dtype) ? dtype : REEL_I64;
    case WIDENS_BOOL: return dtype == REEL_BOOL ? REEL_I64 : dtype;
    case GIVES_BOOL: return REEL_BOOL;
    case GIVES_INDEX: return REEL_I64;
    case GIVES_STATISTIC: return arithmetic_dtype(dtype);
    default: return dtype;
    }
}

static double draw_in(domain range) {
    double x = draw_between(range.low, range.high);
    return range.either_sign && draw_below(2) ? -x : x;
}

static double draw_value(domain range, reel_dtype dtype, bool gives_float) {
    if (dtype == REEL_BOOL) return (double)draw_below(2);
    if (range.low == range.high) {
        /* Products of large integers wrap in 32 bits, and are still exact in the reference.
         * The small ones among them give ties. */
        bool large = !gives_float && !reel_dtype_is_float(dtype) && draw_below(2);
        range = large ? (domain){-0x1p26, 0x1p26} : (domain){-2, 2};
    }
    if (reel_dtype_is_float(dtype)) return round_to(dtype, rint(draw_in(range) / GRID) * GRID);
    double x = rint(draw_in(range));
    return round_to(dtype, dtype == REEL_U8 ? fabs(x) : x);
}

static array draw_operand(const operand *from, reel_dtype dtype, bool gives_float) {
    array x = new_array(from->shape);
    for (int64_t i = 0; i < x.count; i++) {
        if (from->values)
            x.value[i] = round_to(dtype, from->values[i]);
        else if (from->kind == INDEX)
            x.value[i] = floor(draw_in(from->domain));
        else
            x.value[i] = draw_value(from->domain, dtype, gives_float);
    }
    return x;
}

/* Returns how many times the values repeat. */
static double repeat_along_axis_0(array *x) {
    lanes around = lanes_along(x->shape, 0);
    for (int64_t i = around.inner; i < x->count; i++) x->value[i] = x->value[i - around.inner];
    return (double)around.size;
}

static void rectify(array *y) {
    for (int64_t i = 0; i < y->count; i++) y->value[i] = fmax(y->value[i], 0);
}

/* Where ReLU's input is within f32's error of 0 either slope is right, so no gradient goes in. */
static void avoid_kinks(trial *t) {
    double reach = (t->result.roundings.computed + t->repeats) * unit_roundoff(REEL_F32);
    for (int64_t i = 0; i < t->result.count; i++)
        if (fabs(t->result.value[i]) <= reach * t->result.terms[i]) t->incoming.value[i] = 0;
}

static bool has_gradient(const trial *t, const operand *x) {
    return (x->kind == DATA || x->kind == MASTER) && !t->c->in[0].values && !x->values &&
           reel_dtype_is_float(t->dtype) && reel_dtype_is_float(t->result_dtype) &&
           t->c->row->result != GIVES_STATISTIC;
}

trial draw_trial(const op_case *c, reel_dtype dtype, bool repeated) {
    trial t = {.c = c, .dtype = dtype, .result_dtype = result_dtype(c, dtype)};
    bool gives_float = reel_dtype_is_float(t.result_dtype), differentiable = false;
    for (int k = 0; k < MAX_OPERANDS; k++) {
        if (c->in[k].kind == ABSENT) continue;
        t.in[k] = draw_operand(&c->in[k], operand_dtype(c->in[k].kind, dtype), gives_float);
        t.has_gradient[k] = has_gradient(&t, &c->in[k]);
        differentiable |= t.has_gradient[k];
    }
    if (repeated) t.repeats = repeat_along_axis_0(&t.in[0]);
    t.result = c->row->family.reference(c, t.in);
    if (differentiable) {
        operand incoming = {DATA, t.result.shape, {0.5, 1, true}};
        t.incoming = draw_operand(&incoming, t.result_dtype, true);
        if (repeated) t.repeats = fmax(t.repeats, repeat_along_axis_0(&t.incoming));
        if (c->relu) avoid_kinks(&t);
    }
    if (c->relu) rectify(&t.result);
    return t;
}

static array reference_after_step(const trial *t, int input, const array *direction, double step) {
    array in[MAX_OPERANDS] = {0};
    for (int k = 0; k < MAX_OPERANDS; k++) {
        if (t->c->in[k].kind == ABSENT) continue;
        in[k] = new_array(t->in[k].shape);
        for (int64_t i = 0; i < in[k].count; i++)
            in[k].value[i] = t->in[k].value[i] + (k == input ? step * direction->value[i] : 0);
    }
    array y = t->c->row->family.reference(t->c, in);
    if (t->c->relu) rectify(&y);
    return y;
}

/* Every element moves, by a random amount that is never small, so one difference checks them all.
 * The true slope lies between the two one-sided differences, even across a kink. */
slope finite_difference(const trial *t, int input) {
    slope s = {.direction = new_array(t->in[input].shape)};
    for (int64_t i = 0; i < s.direction.count; i++)
        s.direction.value[i] = rint(draw_in((domain){0.5, 1, true}) * STEP / GRID) * GRID / STEP;
    size_t mark = mark_arrays();
    array ahead = reference_after_step(t, input, &s.direction, STEP);
    array behind = reference_after_step(t, input, &s.direction, -STEP);
    const array *y = &t->result;
    double noise =
        (1 + y->roundings.stored + y->roundings.computed + t->repeats) * unit_roundoff(REEL_F64);
    for (int64_t j = 0; j < y->count; j++) {
        double forward = (ahead.value[j] - y->value[j]) / STEP;
        double backward = (y->value[j] - behind.value[j]) / STEP;
        s.value += t->incoming.value[j] * (forward + backward) / 2;
        s.tolerance += fabs(forward - backward) / 2 + noise * ahead.terms[j] / STEP;
    }
    free_arrays(mark);
    return s;
}
