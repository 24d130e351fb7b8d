/* The list of Reel's own ops, by which amp/ tells them from a user's, and the tests find them all.
 */
#ifndef RL_AUTOGRAD_OPS_REGISTRY_H
#define RL_AUTOGRAD_OPS_REGISTRY_H

#include <reel/autograd.h>

/* Defines `NAME_op`. The linker gathers a pointer to each into one section, so there is no list
 * to forget. */
#define RL_OP(NAME, ...)                                                                           \
    static const reel_op NAME##_op = {.struct_size = sizeof(reel_op), .name = #NAME, __VA_ARGS__}; \
    __attribute__((used, section("rl_ops"))) static const reel_op *const NAME##_entry = &NAME##_op

const reel_op *const *rl_builtin_ops(int *count);
/* By identity, since an op of the user's may have the same name. */
bool rl_is_builtin(const reel_op *op);

#endif
