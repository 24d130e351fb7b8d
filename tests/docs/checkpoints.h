/* What the fragments of docs/checkpoints.md assume. */
#include <math.h>
#include <reel/reel.h>

extern reel_module net, critic;
extern reel_optim adamw;
extern reel_amp amp;
extern reel_loader data;
extern reel_checkpoint run;
extern double validation_loss;
