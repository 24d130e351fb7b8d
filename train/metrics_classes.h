/* Counting the targets that are among a model's best guesses. */
#ifndef RL_TRAIN_METRICS_CLASSES_H
#define RL_TRAIN_METRICS_CLASSES_H

#include <reel/train/metrics.h>

/* f64 [2]: the hits among the `k` best, and the targets that count. If the options' class axis is
 * still to be inferred, this settles it. */
reel_tensor rl_count_hits(reel_metrics_options *options, const reel_prediction *seen, int64_t k);

#endif
