/* What the fragments of docs/transformers.md assume. */
#include <reel/reel.h>

extern reel_module model;
extern reel_tensor prompt, next_token;
extern int64_t width, heads, hidden;
