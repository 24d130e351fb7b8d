/* What the fragments of docs/profiler.md assume. */
#include <reel/reel.h>
