/* Connectionist temporal classification. */
#ifndef REEL_OPS_LOSS_CTC_H
#define REEL_OPS_LOSS_CTC_H

#include <reel/ops/loss_reduction.h>

REEL_BEGIN_DECLS

typedef struct reel_ctc_loss_options {
    size_t struct_size;
    reel_reduction reduction;
    int64_t blank;
    bool zero_infinity; /* a target that no alignment can give has loss 0 and gradient 0 */
} reel_ctc_loss_options;

/* Minus the log-probability of all the alignments of each target with log_probs [T, N, C]. Integer
 * targets are padded to [N, S], or joined into one vector. The lengths are [N], and are read on the
 * host: keep them on the CPU, and a GPU need not be waited for. For one sequence, leave out N.
 *
 * The mean first divides each loss by its target's length. The gradient is the true one, which
 * PyTorch's is only after a log_softmax. There is no second derivative. */
#define reel_ctc_loss(...) \
    REEL_CALL4_(reel_ctc_loss_with, reel_ctc_loss_options, REEL_NO_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_tensor reel_ctc_loss_with(reel_tensor log_probs, reel_tensor targets,
                                        reel_tensor input_lengths, reel_tensor target_lengths,
                                        const reel_ctc_loss_options *options);
REEL_API void reel_ctc_loss_defaults(reel_ctc_loss_options *options, size_t size);

REEL_END_DECLS
#endif
