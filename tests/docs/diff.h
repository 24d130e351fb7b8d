/* What the fragments of docs/diff.md assume. */
#include <reel/reel.h>
