/* What the fragments of docs/data.md assume. */
#include <reel/reel.h>

extern reel_module net;
extern reel_optim adamw;
extern reel_tensor images, labels;
extern reel_dataset sentences;
