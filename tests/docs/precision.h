/* What the fragments of docs/precision.md assume. */
#include <reel/reel.h>

extern reel_module net;
extern reel_amp amp;
extern reel_tensor x, y;
void train_one_step(void);
