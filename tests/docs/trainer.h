/* What the fragments of docs/trainer.md assume. */
#include <reel/reel.h>

extern reel_module net;
extern reel_optim adamw;
extern reel_loader train, test;
extern reel_metrics metrics;
extern reel_batch batch;
extern reel_tensor loss, logits;
reel_tensor confusion_matrix(void *context, const reel_prediction *seen);
double f1_of(void *context, const double *totals);
