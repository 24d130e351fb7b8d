/* An object's state as another program names it. */
#include "autograd/scope.h"
#include "autograd/state.h"
#include "base/options.h"
#include "checkpoint/weights/naming.h"

#include <reel/ops.h>
#include <string.h>

static bool check_rules_reversible(const rl_naming *naming) {
    const rl_word *rule = naming->irreversible;
    return RL_REQUIRE(!rule, REEL_ERROR_ARGUMENT,
                      "the rule \"%s=%s\" cannot be reversed: after the =, it needs every *, none "
                      "next to another, and some text besides",
                      rule->text, rule->replacement);
}

static bool check_leads_back(rl_naming *naming, const char *theirs, const char *ours) {
    char *loaded = rl_our_name(naming, theirs);
    if (loaded && strcmp(loaded, ours) != 0)
        reel_fail(REEL_ERROR_ARGUMENT,
                  "the rules cannot be reversed for %s: exported as %s, it would load as %s", ours,
                  theirs, loaded);
    free(loaded);
    return reel_ok();
}

static void export_entry(reel_params list, rl_naming *naming, const char *prefix,
                         const rl_state_entry *entry) {
    char *theirs = rl_their_name(naming, entry->name);
    if (!theirs) return;
    reel_tensor value = reel_detach(rl_entry_value(entry));
    if (reel_rank(value) == 2 && rl_patterns_cover(&naming->transposed, theirs, entry->name))
        value = reel_transpose(value, 0, 1);
    if (!rl_patterns_cover(&naming->ignored, theirs, entry->name) && rl_check_unshared(entry) &&
        check_leads_back(naming, theirs, entry->name)) {
        bool needs_dot = *prefix && prefix[strlen(prefix) - 1] != '.';
        char *name = rl_format("%s%s%s", prefix, needs_dot ? "." : "", theirs);
        reel_params_add(list, name, value);
        free(name);
    }
    free(theirs);
}

reel_params reel_export_weights_with(reel_object object, const reel_weights_options *options) {
    RL_READ_OPTIONS(reel_weights_options, chosen, REEL_WEIGHTS_DEFAULTS_, options);
    if (!RL_REQUIRE(!chosen.group, REEL_ERROR_ARGUMENT,
                    "a list of weights has no groups: export with .prefix, not .group"))
        return rl_invalid;
    reel_params list = reel_params_new();
    reel_scope scope = rl_scope_enter_plain(rl_cpu());
    rl_naming naming;
    rl_state state = {0};
    if (rl_naming_read(&chosen, &naming) && check_rules_reversible(&naming))
        rl_state_collect(object, &state);
    for (int i = 0; i < state.count && reel_ok(); i++)
        export_entry(list, &naming, chosen.prefix ? chosen.prefix : "", &state.items[i]);
    if (chosen.strict) rl_check_transposed_matched(&naming);
    rl_state_free(&state);
    rl_naming_free(&naming);
    return rl_scope_leave(scope) == REEL_OK ? list : rl_invalid;
}
