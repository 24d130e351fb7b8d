/* Stacks that take turns on one host thread. */
#ifndef TESTS_CUDA_SIMULATOR_DEVICE_FIBER_H
#define TESTS_CUDA_SIMULATOR_DEVICE_FIBER_H

#ifdef __x86_64__
typedef struct sim_fiber {
    void **stack_pointer;
} sim_fiber;
#else
#include <ucontext.h>
typedef ucontext_t sim_fiber;
#endif

/* One for each thread of a block, and one for the device itself. */
enum { SIM_DEVICE_STACK = 1024, SIM_STACKS };

/* The next switch to the fiber calls `start`, which must not return, on the stack of that number.
 */
void sim_fiber_prepare(sim_fiber *fiber, int stack, void (*start)(void));
void sim_fiber_switch(sim_fiber *from, sim_fiber *to);

#endif
