#include "base/place.h"

rl_process rl_this_process;
