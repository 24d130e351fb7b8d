#include "backend/flops.h"

#include <reel/profile.h>

double reel_flops(void) { return rl_flops; }
