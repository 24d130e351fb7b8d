/* What the fragments of docs/telemetry.md assume. */
#include <reel/reel.h>

extern reel_module net;
extern reel_optim adamw;
extern reel_amp amp;
extern reel_loader data;
extern reel_checkpoint run;
double validate(reel_module model);
