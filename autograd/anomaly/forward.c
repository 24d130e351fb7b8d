/* Judging an op's forward. Any NaN is an anomaly. An infinity may be a mask or a bound, so it is
 * one only where it is made, or where it can have no such meaning. */
#include "autograd/anomaly/anomaly.h"
#include "autograd/finite.h"

#include <math.h>
#include <reel/ops.h>
#include <string.h>

static bool is_one_of(const reel_op *op, const char *const *names) {
    while (*names && strcmp(op->name, *names) != 0) names++;
    return *names != NULL;
}
#define IS_ONE_OF(op, ...) is_one_of(op, (const char *const[]){__VA_ARGS__, NULL})

static rl_input_name name_of(const rl_op_event *event, int input) {
    const rl_tensor *given = rl_tensor_use(event->given[input]);
    return rl_name_input(event, input, event->given[input], given ? given->source : (rl_edge){0});
}

static bool holds(reel_tensor x, double infinity) {
    return !rl_all_finite(x) &&
           reel_item(reel_any(reel_eq(x, reel_scalar(infinity)), REEL_ALL_AXES, false)) == 1;
}

static char *overflow_in_cast(const rl_op_event *event, int input) {
    reel_tensor given = event->given[input], cast = event->call->in[input];
    if (!given || reel_dtype_of(cast) == reel_dtype_of(given) || rl_all_finite(cast)) return NULL;
    rl_spot spot = rl_first_marked(given, reel_logical_and(reel_isinf(cast), reel_isfinite(given)));
    return spot.found ? rl_format("forward: %s overflowed in autocast's cast to %s: it holds %s",
                                  name_of(event, input).text, reel_dtype_name(reel_dtype_of(cast)),
                                  spot.text)
                      : NULL;
}

/* A product's operand is no mask, and neither is a weight that is being trained. */
static bool may_be_infinite(const rl_op_event *event, int input) {
    if (event->op->cast == REEL_CAST_LOW && !(event->op->uncast & REEL_IN(input))) return false;
    const rl_tensor *given = rl_tensor_use(event->given[input]);
    return !given || !rl_tensor_requires_grad(given) || given->source.node->op;
}

/* Those infinities of `out` that the inputs do not account for, as a mask. */
static reel_tensor new_infinities(const rl_op_event *event, reel_tensor out) {
    const reel_op *op = event->op;
    reel_tensor fresh = reel_isinf(out);
    bool adds = IS_ONE_OF(op, "add", "sub"),
         changes_sign = IS_ONE_OF(op, "neg", "mul", "div", "abs");
    for (int i = 0; i < event->call->inputs; i++) {
        reel_tensor in = event->given[i];
        if (rl_all_finite(in)) continue;
        if (!may_be_infinite(event, i)) return reel_isinf(out);
        /* Adding a mask must not hide an overflow in the same sum. */
        if (adds) fresh = reel_logical_and(fresh, reel_isfinite(in));
        for (int sign = -1; !adds && sign <= 1; sign += 2)
            if (changes_sign || holds(in, copysign(INFINITY, sign)))
                fresh =
                    reel_logical_and(fresh, reel_ne(out, reel_scalar(copysign(INFINITY, sign))));
    }
    return fresh;
}

/* The first input with a NaN, or else the first with an infinity that may have caused `made`. */
static int bad_input(const rl_op_event *event, const rl_spot *made, rl_spot *spot) {
    bool explains = isnan(made->value) || !IS_ONE_OF(event->op, "add", "sub");
    int found = -1;
    for (int i = 0; i < event->call->inputs; i++) {
        rl_spot here = rl_first_bad(event->given[i]);
        if (!here.found || (found >= 0 && !isnan(here.value))) continue;
        if (!explains && may_be_infinite(event, i)) continue;
        *spot = here;
        found = i;
        if (isnan(here.value)) break;
    }
    return found;
}

static char *anomaly_in_output(const rl_op_event *event, int output) {
    reel_tensor out = event->call->out[output];
    rl_spot made = rl_first_bad(out), cause;
    if (made.found && !isnan(made.value))
        made = IS_ONE_OF(event->op, "pad") ? (rl_spot){0} /* its value is a constant */
                                           : rl_first_marked(out, new_infinities(event, out));
    if (!made.found) return NULL;
    int input = bad_input(event, &made, &cause);
    if (input < 0)
        return rl_format("forward: output %d has %s, made from finite inputs", output, made.text);
    return rl_format("forward: output %d has %s, and %s already held %s", output, made.text,
                     name_of(event, input).text, cause.text);
}

char *rl_forward_anomaly(const rl_op_event *event) {
    char *found = NULL;
    for (int i = 0; !found && i < event->call->inputs; i++) found = overflow_in_cast(event, i);
    /* Further outputs that have no gradient are statistics, such as the maximum of a masked row. */
    for (int i = 0; !found && i < event->call->outputs; i++)
        if (i == 0 || !(event->op->no_grad & REEL_OUT(i))) found = anomaly_in_output(event, i);
    return found;
}
