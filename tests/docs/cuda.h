/* What the fragments of docs/cuda.md assume. */
#include <reel/reel.h>
