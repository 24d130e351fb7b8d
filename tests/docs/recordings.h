/* What the fragments of docs/recordings.md assume. */
#include <reel/reel.h>

extern reel_module net, on_cpu, on_gpu, old, new, port;
extern reel_optim adamw, adam_a, adam_b;
extern reel_amp fp16;
extern reel_tensor x;
void train_one_step(void);
reel_tensor my_loss(void *context, reel_module model, int64_t step);
