/* What the fragments of docs/fp8.md assume. */
#include <reel/reel.h>

extern reel_module net;
