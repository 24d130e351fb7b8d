/* What the fragments of docs/optimizers.md assume. */
#include <reel/reel.h>

extern reel_module net, generator, critic;
extern reel_tensor noise, real;
extern reel_params params;
extern reel_optim adamw, sgd, generator_optim, critic_optim;
extern reel_amp amp;
extern reel_checkpoint run;
extern int64_t steps, steps_per_epoch;
extern double validation_loss;
