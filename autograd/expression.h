/* Deferred pointwise expressions.
 *
 * A pointwise op computes nothing: it gives its result's storage an expression over other arrays.
 * When the data are needed, that expression and the pending ones below it become one program,
 * which makes one pass over memory. A write to a storage first computes whatever waits to read it,
 * so a program sees the values of the moment at which each op was called. */
#ifndef RL_AUTOGRAD_EXPRESSION_H
#define RL_AUTOGRAD_EXPRESSION_H

#include "autograd/array.h"

/* opcode(operands), broadcast together. The result is dense: in `layout`, or if that is NULL in the
 * memory order of an operand. Operands are on one device, with the dtypes that program.h asks. */
rl_array rl_defer(rl_opcode opcode, reel_dtype dtype, const rl_layout *layout,
                  const rl_array *operands, int count);
/* `value` is already rounded to `dtype`. It takes no memory until someone reads it as memory. */
rl_array rl_constant(rl_device *device, reel_dtype dtype, const rl_layout *layout, rl_number value);
/* Writes opcode(operands) into `target`, at once. The operands broadcast to its shape. */
void rl_compute_into(const rl_array *target, rl_opcode opcode, const rl_array *operands, int count);

/* If `array` is only the pending, exact widening of a whole f16 or bf16 array, then that; or else
 * itself. Either is held. A kernel that reads both dtypes alike then needs no pass before it. */
rl_array rl_before_widening(const rl_array *array);

/* Gives a storage its data, if it has none yet. */
void rl_evaluate(rl_storage *storage);
/* That, and computes whatever waits to read them: afterwards the storage is free to change. */
bool rl_settle(rl_storage *storage);
/* Frees the expression of a storage that has died. */
void rl_abandon(rl_expression *expression);

/* What reel_set_fusion, or the environment, has chosen for this thread. */
bool rl_fusion_is_on(void);

#endif
