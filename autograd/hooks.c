#include "autograd/hooks.h"

#include <inttypes.h>
#include <stdatomic.h>
#include <string.h>

int64_t rl_hooks_add(rl_hooks *hooks, int event, void (*function)(void), void *context) {
    static _Atomic int64_t last_id;
    if (!RL_REQUIRE(function, REEL_ERROR_ARGUMENT, "the hook function is NULL")) return 0;
    rl_hook hook = {++last_id, event, function, context};
    return RL_PUSH(*hooks, hook) ? hook.id : 0;
}

void rl_hooks_remove(rl_hooks *hooks, int64_t id) {
    for (int i = 0; i < hooks->count; i++) {
        if (hooks->items[i].id != id) continue;
        memmove(&hooks->items[i], &hooks->items[i + 1],
                (size_t)(--hooks->count - i) * sizeof(rl_hook));
        return;
    }
    reel_fail(REEL_ERROR_ARGUMENT, "there is no hook %" PRId64 " to remove here", id);
}

bool rl_hooks_next(const rl_hooks *hooks, int event, rl_hook *hook) {
    for (int i = 0; i < hooks->count; i++) {
        if (hooks->items[i].event != event || hooks->items[i].id <= hook->id) continue;
        *hook = hooks->items[i];
        return reel_ok();
    }
    return false;
}
