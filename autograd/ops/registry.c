#include "autograd/ops/registry.h"

/* The linker defines these two around the section. */
extern const reel_op *const first_op[] __asm__("__start_rl_ops")
    __attribute__((visibility("hidden")));
extern const reel_op *const end_of_ops[] __asm__("__stop_rl_ops")
    __attribute__((visibility("hidden")));

const reel_op *const *rl_builtin_ops(int *count) {
    *count = (int)(((uintptr_t)end_of_ops - (uintptr_t)first_op) / sizeof(const reel_op *));
    return first_op;
}

bool rl_is_builtin(const reel_op *op) {
    int count = 0;
    const reel_op *const *ops = rl_builtin_ops(&count);
    for (int i = 0; i < count; i++)
        if (ops[i] == op) return true;
    return false;
}
