#include "backend/span.h"

const rl_span_listener *_Atomic rl_listener;
atomic_bool rl_listening;
