/* What the fragments of docs/files.md assume. */
#include <reel/reel.h>

extern reel_module net;
