/* Checking gradient rules against central differences. */
#include "autograd/tensor.h"
#include "base/options.h"

#include <inttypes.h>
#include <reel/ops.h>
#include <reel/random.h>

typedef struct subject {
    reel_tensor_function function;
    void *context;
    reel_tensor in[REEL_OP_MAX_INPUTS + 1];
    int count;
    const char *derivative; /* for messages */
} subject;

/* As a vector. Every call sees the same random numbers. */
static reel_tensor value_of(const subject *self) {
    reel_scope scope = rl_scope_enter();
    reel_use_rng(reel_rng_new(0));
    reel_tensor value = reel_ok() ? self->function(self->context, self->in) : NULL;
    RL_REQUIRE(reel_dtype_of(value) == REEL_F64, REEL_ERROR_DTYPE,
               "the function must give f64, not %s", reel_dtype_name(reel_dtype_of(value)));
    return rl_scope_leave_returning(scope, reel_materialize(reel_clone(reel_flatten(value, 0))));
}

static reel_tensor value_with(const subject *self, reel_tensor element, double value) {
    reel_assign(element, reel_scalar(value));
    return reel_detach(value_of(self));
}

/* Both fill the Jacobian [outputs, elements of the input], a row or a column at a time. */
static void fill_by_rule(const subject *self, int input, int64_t outputs, int64_t elements,
                         double *jacobian) {
    reel_tensor value = value_of(self);
    for (int64_t row = 0; row < outputs && reel_ok(); row++) {
        reel_scope scope = rl_scope_enter();
        reel_tensor gradient = reel_gradient(reel_select(value, 0, row), self->in[input],
                                             .retain_graph = true, .allow_unused = true);
        if (gradient) reel_copy_out(gradient, jacobian + row * elements, REEL_F64, NULL);
        rl_scope_leave(scope);
    }
}

static void fill_by_differences(const subject *self, int input, double eps, int64_t outputs,
                                int64_t elements, double *jacobian) {
    reel_tensor flat = reel_flatten(reel_detach(self->in[input]), 0);
    for (int64_t column = 0; column < elements && reel_ok(); column++) {
        reel_scope scope = rl_scope_enter();
        reel_tensor element = reel_select(flat, 0, column);
        double x = reel_item(element);
        reel_tensor above = value_with(self, element, x + eps),
                    below = value_with(self, element, x - eps);
        reel_assign(element, reel_scalar(x));
        RL_REQUIRE(reel_numel(above) == outputs && reel_numel(below) == outputs, REEL_ERROR_SHAPE,
                   "the function gave %" PRId64 " elements, but %" PRId64 " and %" PRId64 " nearby",
                   outputs, reel_numel(above), reel_numel(below));
        reel_copy_out(reel_div(reel_sub(above, below), reel_scalar(2 * eps)), jacobian + column,
                      REEL_F64, &elements);
        rl_scope_leave(scope);
    }
}

static void check_input(const subject *self, int input,
                        const reel_check_gradients_options *options) {
    int64_t outputs = reel_numel(value_of(self)), elements = reel_numel(self->in[input]);
    if (outputs == 0 || elements == 0 || !rl_check_shape(&REEL_SHAPE(2, outputs, elements))) return;
    double *by_rule = rl_calloc((size_t)(2 * outputs * elements), sizeof *by_rule);
    if (!by_rule) return;
    double *by_differences = by_rule + outputs * elements;
    fill_by_rule(self, input, outputs, elements, by_rule);
    fill_by_differences(self, input, options->eps, outputs, elements, by_differences);
    for (int64_t i = 0; i < outputs * elements && reel_ok(); i++)
        if (!(fabs(by_rule[i] - by_differences[i]) <=
              options->atol + options->rtol * fabs(by_differences[i])))
            reel_fail(REEL_ERROR_GRADIENT,
                      "the derivative of element %" PRId64 " of %s by element %" PRId64
                      " of input %d is %.9g by the rules, but %.9g by differences",
                      i / elements, self->derivative, i % elements, input, by_rule[i],
                      by_differences[i]);
    free(by_rule);
}

static void check_inputs(const subject *self, const reel_check_gradients_options *options) {
    for (int i = 0; i < self->count && reel_ok(); i++)
        if (self->in[i] && reel_requires_grad(self->in[i])) check_input(self, i, options);
}

/* The first derivatives, end to end, as a function of the inputs and of the incoming gradient. */
static reel_tensor gradients_of(void *context, const reel_tensor *in) {
    const subject *first = context;
    reel_tensor value = value_of(first), parts[REEL_OP_MAX_INPUTS];
    int count = 0;
    for (int i = 0; i < first->count; i++) {
        if (!in[i] || !reel_requires_grad(in[i])) continue;
        reel_tensor gradient = reel_gradient(value, in[i], .gradient = in[first->count],
                                             .create_graph = true, .allow_unused = true);
        parts[count++] = reel_flatten(gradient ? gradient : reel_full_like(in[i], 0), 0);
    }
    return reel_cat(parts, count, 0);
}

static void check_second_order(subject *first, const reel_check_gradients_options *options) {
    subject second = *first;
    second.function = gradients_of;
    second.context = first;
    second.derivative = "the gradients";
    reel_use_rng(reel_rng_new(1));
    reel_tensor value = value_of(first);
    reel_tensor incoming =
        reel_to_device(reel_randn(reel_shape_of(value), REEL_F64), reel_device_of(value));
    second.in[second.count++] = reel_set_requires_grad(incoming, true);
    check_inputs(&second, options);
}

/* The check works on dense copies, so the caller's tensors and gradients stay as they are. */
static void copy_inputs(subject *self, const reel_tensor *in) {
    bool any = false;
    for (int i = 0; i < self->count; i++) {
        self->in[i] = in[i];
        if (!in[i] || !reel_requires_grad(in[i])) continue;
        any = RL_REQUIRE(reel_dtype_of(in[i]) == REEL_F64, REEL_ERROR_DTYPE,
                         "differences need f64, but input %d is %s", i,
                         reel_dtype_name(reel_dtype_of(in[i])));
        self->in[i] = reel_set_requires_grad(reel_clone(reel_contiguous(reel_detach(in[i]))), true);
    }
    RL_REQUIRE(any, REEL_ERROR_GRADIENT, "no input requires a gradient");
}

reel_status reel_check_gradients_with(reel_tensor_function function, void *context,
                                      const reel_tensor *in, int count,
                                      const reel_check_gradients_options *options) {
    RL_READ_OPTIONS(reel_check_gradients_options, chosen, REEL_CHECK_GRADIENTS_DEFAULTS_, options);
    rl_frame frame;
    rl_frame_enter(&frame, RL_FRAME_OP, "check_gradients");
    reel_scope scope = rl_scope_enter_plain(NULL);
    if (RL_REQUIRE(function && in && count > 0 && count <= REEL_OP_MAX_INPUTS, REEL_ERROR_ARGUMENT,
                   "give a function, and 1 to %d inputs", REEL_OP_MAX_INPUTS) &&
        RL_REQUIRE(chosen.eps > 0 && chosen.atol >= 0 && chosen.rtol >= 0, REEL_ERROR_ARGUMENT,
                   "eps must be positive, and atol and rtol not negative")) {
        reel_enable_grad();
        subject self = {function, context, .count = count, .derivative = "the result"};
        copy_inputs(&self, in);
        check_inputs(&self, &chosen);
        if (chosen.second_order) check_second_order(&self, &chosen);
    }
    rl_frame_leave(&frame);
    return rl_scope_leave(scope);
}

RL_DEFINE_DEFAULTS(reel_check_gradients_defaults, reel_check_gradients_options,
                   REEL_CHECK_GRADIENTS_DEFAULTS_)
