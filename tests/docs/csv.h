/* What the fragments of docs/csv.md assume. */
#include <reel/reel.h>
