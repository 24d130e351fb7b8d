/* An ordered list of named parameters. It holds its tensors, each of them once. */
#ifndef REEL_PARAMS_H
#define REEL_PARAMS_H

#include <reel/scope.h>

REEL_BEGIN_DECLS

REEL_HANDLE(reel_params);

REEL_API reel_params reel_params_new(void);
/* Appends `tensor`, unless it is listed already. A name is new to the list, and has no '/'. */
REEL_API void reel_params_add(reel_params params, const char *name, reel_tensor tensor);
/* Appends all of `other`, each named "prefix.name". */
REEL_API void reel_params_extend(reel_params params, const char *prefix, reel_params other);
/* A new list of those whose name matches a shell pattern, such as "*.bias". None is an error. */
REEL_API reel_params reel_params_matching(reel_params params, const char *pattern);
/* A new list of those that `other` does not hold, under any name. It may be empty. */
REEL_API reel_params reel_params_without(reel_params params, reel_params other);
/* A new list of those with from `least` to `most` axes: 0 and 1 select the biases and the norms'
 * scales, and 2 and REEL_MAX_RANK the rest. It may be empty. */
REEL_API reel_params reel_params_of_rank(reel_params params, int least, int most);

/* How many tensors, how many elements in all of them, and whether one has this name. */
REEL_API int reel_params_count(reel_params params);
REEL_API int64_t reel_params_numel(reel_params params);
REEL_API bool reel_params_has(reel_params params, const char *name);
/* The name and the tensor are valid for as long as the list is. An index or a name that it lacks is
 * an error. */
REEL_API const char *reel_params_name(reel_params params, int index);
REEL_API reel_tensor reel_params_at(reel_params params, int index);
REEL_API reel_tensor reel_params_get(reel_params params, const char *name);

/* Overwrites each parameter with the tensor of the same name and shape in `values`, converted and
 * from any device: all of them, or none. The tape does not record it. */
REEL_API reel_status reel_params_assign(reel_params params, reel_params values);

/* A frozen parameter gets no gradient and is not updated. Freezing clears the one that it has. */
REEL_API void reel_freeze(reel_params params);
REEL_API void reel_unfreeze(reel_params params);
/* Clears the gradients. An optimizer's step does this itself. */
REEL_API void reel_zero_grad(reel_params params);

REEL_END_DECLS
#endif
