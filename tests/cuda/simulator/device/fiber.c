#include "tests/cuda/simulator/device/fiber.h"

#include <stddef.h>

/* Not a power of two, or the tops of all stacks would compete for the same cache lines. */
enum { STACK_BYTES = 128 * 1024 + 320 };

static _Alignas(64) char stacks[SIM_STACKS][STACK_BYTES];

#ifdef __x86_64__

/* swapcontext makes a system call, and a reduction switches thousands of times per block. To its
 * caller a switch is a function call, so only the six callee-saved registers need keeping. */
enum { SAVED_REGISTERS = 6 };

__asm__(".pushsection .text\n"
        ".globl sim_fiber_switch\n"
        ".type sim_fiber_switch, @function\n"
        "sim_fiber_switch:\n"
        "  push %rbp; push %rbx; push %r12; push %r13; push %r14; push %r15\n"
        "  mov %rsp, (%rdi)\n"
        "  mov (%rsi), %rsp\n"
        "  pop %r15; pop %r14; pop %r13; pop %r12; pop %rbx; pop %rbp\n"
        "  ret\n"
        ".popsection");

void sim_fiber_prepare(sim_fiber *fiber, int stack, void (*start)(void)) {
    void **top = (void **)(stacks[stack] + STACK_BYTES);
    *--top = NULL; /* where a call would have left its return address */
    *--top = __extension__(void *) start;
    fiber->stack_pointer = top - SAVED_REGISTERS;
}

#else

void sim_fiber_prepare(sim_fiber *fiber, int stack, void (*start)(void)) {
    getcontext(fiber);
    fiber->uc_stack = (stack_t){.ss_sp = stacks[stack], .ss_size = STACK_BYTES};
    makecontext(fiber, start, 0);
}

void sim_fiber_switch(sim_fiber *from, sim_fiber *to) { swapcontext(from, to); }

#endif
