/* A table of what a model holds. */
#ifndef REEL_NN_SUMMARY_H
#define REEL_NN_SUMMARY_H

#include <reel/module.h>
#include <stdio.h>

REEL_BEGIN_DECLS

/* Prints a row for each module, with its path, its kind and how many parameters it holds itself,
 * and then the totals. A tied weight counts once, where it first appears.
 *
 * If `x` is not NULL, the model runs on it once, in eval mode and without gradients, and each row
 * also has the shapes of its outputs. The model's hooks see that run, and no other thread may use
 * the model meanwhile. Modes and the random stream end as they were, and so, if the run succeeds,
 * does any parameter or buffer that it wrote to. */
REEL_API reel_status reel_summary(reel_module module, FILE *stream, reel_tensor x);
/* The same with the inputs of reel_forward_many. With none, the model does not run. */
REEL_API reel_status reel_summary_many(reel_module module, FILE *stream, const reel_tensor *in,
                                       int inputs);

REEL_END_DECLS
#endif
