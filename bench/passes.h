/* Steps that train nothing. peers/torch_passes.py holds the same ones. */
#ifndef BENCH_PASSES_H
#define BENCH_PASSES_H

#include "models.h"

/* Ten pointwise ops. The batch is their input, and the gradient of their output. */
reel_module chain_model(workload_size size);
reel_batch chain_operands(workload_size size);
void forward_and_backward(reel_module model, reel_batch batch);

/* One sample for tiny_model, from and to the caller's arrays. It takes no batch. */
void infer_one_sample(reel_module model, reel_batch batch);

#endif
