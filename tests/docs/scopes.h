/* What the fragments of docs/scopes.md assume. */
#include <reel/reel.h>

extern reel_module net;
extern reel_optim adamw;
extern reel_tensor x, y;
reel_tensor train_one_step(void);
