/* What the fragments of docs/doctor.md assume. */
#include <reel/reel.h>

extern reel_module model;
extern reel_batch batch;
extern reel_amp amp;
