/* What the fragments of docs/unattended.md assume. */
#include <reel/reel.h>

extern struct job {
    reel_module net;
    reel_optim optim;
    reel_amp amp;
    reel_loader data;
} job;
void build(void *context, reel_dtype precision);
reel_tensor take_step(void *context);
