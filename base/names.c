#include "base/names.h"

bool rl_names_add(rl_names *names, const char *name) {
    return rl_names_take(names, rl_format("%s", name));
}

bool rl_names_take(rl_names *names, char *name) {
    if (name && RL_PUSH(*names, name)) return true;
    free(name);
    return false;
}

void rl_names_free(rl_names *names) {
    for (int i = 0; i < names->count; i++) free(names->items[i]);
    free((void *)names->items);
    *names = (rl_names){0};
}
