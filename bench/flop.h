/* Counting the arithmetic of a training step. */
#ifndef BENCH_FLOP_H
#define BENCH_FLOP_H

#include "workloads.h"

/* The floating-point operations of the matrix products and convolutions, forward and backward. */
double flop_per_step(const workload *work);

#endif
