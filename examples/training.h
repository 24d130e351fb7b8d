/* From the shared flags to the trainer. */
#ifndef EXAMPLES_TRAINING_H
#define EXAMPLES_TRAINING_H

#include "flags.h"

double seconds_now(void);

/* Joins the other ranks and chooses the device, until the current scope closes. A wrong device ends
 * the process like any flag. */
void begin_run(const flags *given);

/* The chosen precision for this model, which it may change: call it before making the optimizer. */
reel_amp amp_for(reel_module model);

/* reel_fit, with the rest of its options from the flags. If the run has a result, `last` is the
 * monitored metric of the model as it is. */
reel_fit_result train(const flags *given, reel_fit_options how);
/* Whether it got as far as it was asked to, so that there is something to report. */
bool has_result(reel_fit_result result);

/* Closes the program's scope, and gives the status for main to return. */
int end_run(reel_scope all, int status);

#endif
