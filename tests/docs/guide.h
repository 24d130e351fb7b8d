/* What the fragments of docs/guide.md assume. */
#include <reel/reel.h>

extern reel_tensor x, u, wanted;
