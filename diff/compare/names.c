#include "diff/compare/names.h"

#include "base/log.h"
#include "io/printable.h"

char *rl_diff_rename(rl_diff_names *names, const char *name) {
    rl_renamed renamed = rl_rename(&names->rules, name);
    if (!renamed.lost_last_part) return renamed.name;
    free(renamed.name);
    return NULL;
}

bool rl_diff_is_chosen(rl_diff_names *names, const char *a, const char *b) {
    bool is_included = names->included.count == 0 || rl_patterns_cover(&names->included, a, b);
    return !rl_patterns_cover(&names->excluded, a, b) && is_included;
}

bool rl_diff_check_patterns_matched(const rl_diff_names *names) {
    const char *rule = rl_first_unmatched(&names->rules),
               *out = rl_first_unmatched(&names->excluded);
    const char *in = rl_first_unmatched(&names->included),
               *turn = rl_first_unmatched(&names->transposed);
    if (rule && reel_ok())
        rl_log(REEL_LOG_WARNING,
               "the rule for \"%s\" fits no name in A, whose names go before the =",
               RL_PRINTABLE(rule));
    if (out && reel_ok())
        rl_log(REEL_LOG_WARNING, "the pattern \"%s\" to exclude matches nothing",
               RL_PRINTABLE(out));
    return RL_REQUIRE(!in, REEL_ERROR_ARGUMENT, "the pattern \"%s\" to include matches nothing",
                      RL_PRINTABLE(in)) &&
           RL_REQUIRE(!turn, REEL_ERROR_ARGUMENT,
                      "the pattern \"%s\" to transpose matches no matrix that both sides have",
                      RL_PRINTABLE(turn));
}
