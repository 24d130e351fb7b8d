/* What the fragments of docs/quantized.md assume. */
#include <reel/reel.h>

extern reel_module model, block[];
extern int layers, width, heads;
