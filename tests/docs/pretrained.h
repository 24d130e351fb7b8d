/* What the fragments of docs/pretrained.md assume. */
#include <reel/reel.h>

extern reel_module model;
