/* Ranges of settings. NaN is in none of them. */
#ifndef RL_BASE_CHECKS_H
#define RL_BASE_CHECKS_H

#include "base/error.h"

#include <inttypes.h>
#include <math.h>

static inline bool rl_check_setting(const char *name, double value) {
    return RL_REQUIRE(value >= 0 && isfinite(value), REEL_ERROR_ARGUMENT,
                      "%s must be finite and at least 0, not %g", name, value);
}

static inline bool rl_check_below_1(const char *name, double value) {
    return RL_REQUIRE(value >= 0 && value < 1, REEL_ERROR_ARGUMENT,
                      "%s must be at least 0 and below 1, not %g", name, value);
}

static inline bool rl_check_share(const char *name, double value) {
    return RL_REQUIRE(value >= 0 && value <= 1, REEL_ERROR_ARGUMENT,
                      "%s must be from 0 to 1, not %g", name, value);
}

static inline bool rl_check_at_least(const char *name, int64_t value, int64_t least) {
    return RL_REQUIRE(value >= least, REEL_ERROR_ARGUMENT,
                      "%s must be at least %" PRId64 ", not %" PRId64, name, least, value);
}

#endif
