/* Connectionist temporal classification (Graves et al., 2006).
 *
 * A target of S labels becomes 2 S + 1 states: its labels, with a blank around each. An alignment
 * is a path through them, with one state for each frame. It stays, moves on by one, or skips a
 * blank between two labels that differ. Every path comes from the first state, before the first
 * frame, and goes to the last state, after the last frame. A short input is padded with frames in
 * which only its last state is possible, so the whole batch takes the same steps. */
#include "autograd/ops/loss/cross_entropy.h"
#include "autograd/ops/loss/loss.h"
#include "base/heap.h"

#include <math.h>

/* A row of states has this many more at each end, which no path visits. A shift is then a view. */
enum { BORDER = 2 };

/* Log-probabilities [T, N, states]; each state's class, with borders; each last state, [N, 1]. */
enum { EMISSIONS, CLASSES, LAST };
/* The loss [N, 1]; and the log-probability of reaching each state, without its emission. */
enum { LOSS, BEFORE, OUTPUTS };

static reel_tensor shifted(reel_tensor bordered, int by) {
    return reel_slice(bordered, 1, BORDER + by, reel_size(bordered, 1) - BORDER + by, 1);
}

/* Log-probabilities [N, states] that are certain of `state`. */
static reel_tensor certain_of(reel_tensor state, reel_tensor classes, reel_dtype dtype) {
    return reel_where(rl_is_class(shifted(classes, 0), state), reel_zeros(REEL_NO_DIMS, dtype),
                      reel_scalar(-INFINITY));
}

/* The log-sum-exp over the states of `frame` from which a path in this direction can come. */
static reel_tensor arrivals(reel_tensor frame, reel_tensor cannot_skip, int direction) {
    reel_tensor stay = shifted(frame, 0), step = shifted(frame, -direction);
    reel_tensor skip = reel_masked_fill(shifted(frame, -2 * direction), cannot_skip, -INFINITY);
    reel_tensor most = reel_maximum(reel_maximum(stay, step), skip);
    most = reel_masked_fill(most, reel_isinf(most), 0);
    reel_tensor sum =
        reel_add(reel_add(reel_exp(reel_sub(stay, most)), reel_exp(reel_sub(step, most))),
                 reel_exp(reel_sub(skip, most)));
    return reel_add(most, reel_log(sum));
}

/* The alpha recursion for direction 1, and the beta recursion for -1. Returns the arrivals at each
 * frame, [T, N, states]. If `beyond` is given, it gets those at one frame more. */
static reel_tensor sweep(const reel_op_call *call, reel_tensor start, int direction,
                         reel_tensor *beyond) {
    reel_tensor emissions = call->in[EMISSIONS], classes = call->in[CLASSES];
    reel_shape shape = reel_shape_of(emissions);
    reel_dtype dtype = reel_dtype_of(emissions);
    reel_tensor cannot_skip =
        reel_materialize(reel_eq(shifted(classes, 0), shifted(classes, -2 * direction)));
    reel_tensor all = rl_empty(dtype, rl_row_major(&shape));
    reel_tensor frame = reel_full(reel_shape_of(classes), -INFINITY, dtype);
    reel_assign(shifted(frame, 0), certain_of(start, classes, dtype));
    for (int64_t i = 0; i < shape.dim[0] && reel_ok(); i++) {
        int64_t t = direction > 0 ? i : shape.dim[0] - 1 - i;
        reel_scope scope = rl_scope_enter();
        reel_tensor arrived = reel_materialize(arrivals(frame, cannot_skip, direction));
        reel_assign(reel_select(all, 0, t), arrived);
        reel_assign(shifted(frame, 0), reel_add(arrived, reel_select(emissions, 0, t)));
        rl_scope_leave(scope);
    }
    if (beyond) *beyond = arrivals(frame, cannot_skip, direction);
    return all;
}

static void ctc_loss_forward(reel_op_call *call) {
    reel_tensor beyond;
    call->out[BEFORE] = sweep(call, reel_full_like(call->in[LAST], 0), 1, &beyond);
    call->out[LOSS] = reel_neg(reel_gather(beyond, 1, call->in[LAST]));
}

/* Minus the share of all the paths' probability that passes through each state at each frame. For
 * an impossible target that is 0 / 0, unless zero_infinity has made g 0. */
static void ctc_loss_backward(reel_op_call *call) {
    reel_tensor g = call->grad_out[LOSS], after = sweep(call, call->in[LAST], -1, NULL);
    reel_tensor through = reel_add(reel_add(call->out[BEFORE], call->in[EMISSIONS]), after);
    reel_tensor share = reel_exp(reel_add(through, call->out[LOSS]));
    call->grad_in[EMISSIONS] =
        reel_masked_fill(reel_mul(share, reel_neg(g)), reel_eq(g, reel_integer(0)), 0);
}

static void ctc_loss_twin(reel_op_call *call) {
    (void)call;
    reel_fail(REEL_ERROR_GRADIENT,
              "it has no second derivative, so .create_graph cannot record it");
}

RL_OP(ctc_loss, .forward = ctc_loss_forward, .backward = ctc_loss_backward, .twin = ctc_loss_twin,
      .saves = {REEL_IN(EMISSIONS) | REEL_IN(CLASSES) | REEL_IN(LAST) | REEL_OUT(LOSS) |
                REEL_OUT(BEFORE)},
      .no_grad = REEL_OUT(BEFORE));

/* The lengths of a batch. They decide sizes and the count of steps, so the host needs them. */
typedef struct lengths {
    const int64_t *of;
    int64_t longest, total;
    reel_tensor column; /* [N, 1], on the loss's device */
} lengths;

static lengths read_lengths(reel_tensor given, const char *what, int64_t batch, int64_t most) {
    if (reel_rank(given) == 0) given = reel_unsqueeze(given, 0);
    if (!rl_check_integers(given, what) || !rl_check_vector(given, batch, what))
        return (lengths){0};
    given = reel_contiguous(rl_in_dtype(rl_on_device(given, rl_cpu()), REEL_I64));
    lengths self = {rl_read(given).data,
                    .column = reel_unsqueeze(rl_on_device(given, rl_default_device()), 1)};
    for (int64_t n = 0; n < batch && reel_ok(); n++) {
        if (!RL_REQUIRE(self.of[n] >= 0 && self.of[n] <= most, REEL_ERROR_ARGUMENT,
                        "%s must be from 0 to %" PRId64 ", not %" PRId64, what, most, self.of[n]))
            break;
        self.longest = RL_MAX(self.longest, self.of[n]);
        self.total += self.of[n];
    }
    return self;
}

static bool check_targets(reel_shape shape, const lengths *sizes, int64_t batch) {
    bool fits =
        shape.rank == 2 ? shape.dim[0] == batch : shape.rank == 1 && shape.dim[0] == sizes->total;
    return RL_REQUIRE(fits, REEL_ERROR_SHAPE,
                      "the targets must be padded to [%" PRId64 ", S] or joined into [%" PRId64
                      "], not %s",
                      batch, sizes->total, RL_SHAPE_TEXT(shape));
}

/* The class of each state, picked from a list of the blank and then all the targets. */
static reel_tensor classes_of_states(reel_tensor targets, const lengths *sizes, int64_t batch,
                                     int64_t blank) {
    reel_shape shape = reel_shape_of(targets);
    int64_t width = 2 * (sizes->longest + BORDER) + 1;
    int64_t *places = rl_calloc((size_t)(batch * width) + 1, sizeof *places);
    for (int64_t n = 0, first = 1; places && n < batch; n++) {
        for (int64_t i = 0; i < sizes->of[n]; i++)
            places[n * width + BORDER + 2 * i + 1] = first + i;
        first += shape.rank == 2 ? shape.dim[1] : sizes->of[n];
    }
    reel_tensor index = reel_from_array(places, REEL_SHAPE(batch * width), REEL_I64);
    free(places);
    reel_tensor list[] = {reel_full(REEL_SHAPE(1), (double)blank, REEL_I64),
                          reel_flatten(rl_on_device(targets, rl_default_device()), 0)};
    return reel_reshape(reel_index_select(reel_cat(list, RL_COUNT(list), 0), 0, index),
                        REEL_SHAPE(batch, width));
}

static reel_tensor emissions_of(reel_tensor log_probs, reel_tensor classes, reel_tensor last,
                                const lengths *frames) {
    reel_tensor index = reel_expand(shifted(classes, 0), REEL_SHAPE(frames->longest, -1, -1));
    reel_tensor emissions = rl_widen(reel_gather(log_probs, 2, index));
    reel_tensor time =
        reel_reshape(reel_arange(frames->longest, REEL_I64), REEL_SHAPE(frames->longest, 1, 1));
    return reel_where(reel_lt(time, frames->column), emissions,
                      certain_of(last, classes, reel_dtype_of(emissions)));
}

/* [N] losses, which for a mean are already divided by their targets' lengths. */
static reel_tensor batch_losses(reel_tensor log_probs, reel_tensor targets,
                                reel_tensor input_lengths, reel_tensor target_lengths,
                                const reel_ctc_loss_options *o) {
    int64_t batch = reel_size(log_probs, 1);
    lengths frames = read_lengths(input_lengths, "input_lengths", batch, reel_size(log_probs, 0));
    lengths sizes = read_lengths(target_lengths, "target_lengths", batch,
                                 reel_rank(targets) ? reel_size(targets, -1) : 1);
    if (!check_targets(reel_shape_of(targets), &sizes, batch) || !sizes.column) return rl_invalid;
    reel_tensor classes = classes_of_states(targets, &sizes, batch, o->blank);
    reel_tensor last = reel_add(sizes.column, sizes.column);
    reel_tensor losses = RL_APPLY(ctc_loss, NULL, OUTPUTS,
                                  emissions_of(log_probs, classes, last, &frames), classes, last);
    if (o->zero_infinity) losses = reel_masked_fill(losses, reel_isinf(losses), 0);
    if (o->reduction == REEL_MEAN) losses = reel_div(losses, reel_clamp(sizes.column, 1, INFINITY));
    return reel_squeeze(losses, 1);
}

static reel_tensor ctc(reel_tensor log_probs, reel_tensor targets, reel_tensor input_lengths,
                       reel_tensor target_lengths, const reel_ctc_loss_options *o) {
    reel_shape shape = reel_shape_of(log_probs);
    if (!rl_check_float(log_probs, "log_probs") || !rl_check_integers(targets, "the targets") ||
        !RL_REQUIRE(shape.rank == 2 || shape.rank == 3, REEL_ERROR_SHAPE,
                    "log_probs must have shape [T, N, C] or [T, C], not %s",
                    RL_SHAPE_TEXT(shape)) ||
        !RL_REQUIRE(o->blank >= 0 && o->blank < reel_size(log_probs, -1), REEL_ERROR_ARGUMENT,
                    ".blank is %" PRId64 ", but there are %" PRId64 " classes", o->blank,
                    reel_size(log_probs, -1)))
        return rl_invalid;
    if (shape.rank == 3) return batch_losses(log_probs, targets, input_lengths, target_lengths, o);
    if (reel_rank(targets) == 1) targets = reel_unsqueeze(targets, 0);
    return reel_squeeze(
        batch_losses(reel_unsqueeze(log_probs, 1), targets, input_lengths, target_lengths, o), 0);
}

reel_tensor reel_ctc_loss_with(reel_tensor log_probs, reel_tensor targets,
                               reel_tensor input_lengths, reel_tensor target_lengths,
                               const reel_ctc_loss_options *options) {
    RL_READ_OPTIONS(reel_ctc_loss_options, o, REEL_NO_DEFAULTS_, options);
    RL_LOSS(
        "ctc_loss", log_probs, targets,
        rl_reduce_losses(ctc(log_probs, targets, input_lengths, target_lengths, &o), o.reduction));
}

RL_DEFINE_DEFAULTS(reel_ctc_loss_defaults, reel_ctc_loss_options, REEL_NO_DEFAULTS_)
