/* The version of the library that is loaded, which the build defines. */
#include <reel/api.h>

const char *reel_version(void) { return RL_VERSION; }
