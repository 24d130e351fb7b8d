/* Going back: a copy in memory of some objects' state (reel/state.h), to be restored any number of
 * times. */
#ifndef REEL_SNAPSHOT_H
#define REEL_SNAPSHOT_H

#include <reel/state.h>

REEL_BEGIN_DECLS

REEL_HANDLE(reel_snapshot);

REEL_API reel_snapshot reel_snapshot_new(void);
/* Adds all that an object lists as its state now, and holds the object. A tensor is copied, on its
 * device, only when something is about to write to it: what stays as it is costs nothing. */
REEL_API void reel_snapshot_add(reel_snapshot snapshot, reel_object object);
/* Whether any of that object's numbers has changed since, or any of its tensors been written. */
REEL_API bool reel_snapshot_changed(reel_snapshot snapshot, reel_object object);
/* Puts back whatever has changed, on whichever device it now is. The objects must list the same
 * names, shapes and dtypes as they did. It works while an error stands, and leaves that standing.
 * It returns its own status. If memory runs out, some objects may be back already: call it again.
 */
REEL_API reel_status reel_snapshot_restore(reel_snapshot snapshot);

REEL_END_DECLS
#endif
