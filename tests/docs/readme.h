/* What the fragments of README.md assume. */
#include <reel/reel.h>

extern reel_module net;
extern reel_optim adamw;
extern reel_amp amp;
extern reel_loader train, test, data;
