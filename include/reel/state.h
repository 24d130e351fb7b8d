/* The state protocol. Whatever must survive a restart lists its tensors and numbers, by name, to
 * a visitor. Modules, optimizers, schedules, scalers, loaders, random streams, parameter lists and
 * tensors all do; reel_stateful_new makes a struct of your own do the same. */
#ifndef REEL_STATE_H
#define REEL_STATE_H

#include <reel/scope.h>

REEL_BEGIN_DECLS

typedef struct reel_visitor reel_visitor;

/* The same calls serve saving and loading: loading writes into the tensor or through the pointer,
 * after the listing function has returned. Names are not empty and hold no '/'. */
REEL_API void reel_visit_tensor(reel_visitor *visitor, const char *name, reel_tensor tensor);
REEL_API void reel_visit_i64(reel_visitor *visitor, const char *name, int64_t *value);
REEL_API void reel_visit_f64(reel_visitor *visitor, const char *name, double *value);
/* A value that loading does not restore but requires to be the same, such as a dataset's size. */
REEL_API void reel_visit_constant(reel_visitor *visitor, const char *name, int64_t value);
/* Lists the state of another object, each entry as "name.entry". */
REEL_API void reel_visit_object(reel_visitor *visitor, const char *name, reel_object object);

REEL_HANDLE(reel_stateful);
typedef void (*reel_list_state)(void *context, reel_visitor *visitor);

/* An object whose state is what `list` lists. `context` must outlive it. */
REEL_API reel_stateful reel_stateful_new(reel_list_state list, void *context);

REEL_END_DECLS
#endif
