#include "data/padding.h"

#include "base/heap.h"

#include <inttypes.h>
#include <string.h>

static bool is_named(const char *given, const char *name) {
    return given && strcmp(given, name) == 0;
}

rl_field_role rl_role_of(const rl_padding *padding, const char *name) {
    for (int i = 0; i < padding->count; i++) {
        if (is_named(padding->fields[i].field, name)) return RL_PADDED;
        if (is_named(padding->fields[i].lengths, name)) return RL_LENGTHS;
        if (is_named(padding->fields[i].padding_mask, name)) return RL_MASK;
    }
    return RL_UNPADDED;
}

static char *copy_new_name(const rl_padding *padding, const char *name) {
    return name &&
                   RL_REQUIRE(*name && !strchr(name, '/'), REEL_ERROR_ARGUMENT,
                              "a field needs a name with no '/', not '%s'", name) &&
                   RL_REQUIRE(rl_role_of(padding, name) == RL_UNPADDED, REEL_ERROR_ARGUMENT,
                              ".pad names '%s' twice", name)
               ? rl_format("%s", name)
               : NULL;
}

void rl_padding_read(rl_padding *padding, const reel_loader_options *options) {
    for (int i = 0; i < REEL_MAX_PADDED_FIELDS; i++) {
        const reel_padding *given = &options->pad[i];
        if (!given->field && !given->lengths && !given->padding_mask && given->value == 0) continue;
        if (!given->field) reel_fail(REEL_ERROR_ARGUMENT, ".pad[%d] names no field", i);
        reel_padding *own = &padding->fields[padding->count++];
        own->field = copy_new_name(padding, given->field);
        own->lengths = copy_new_name(padding, given->lengths);
        own->padding_mask = copy_new_name(padding, given->padding_mask);
        own->value = given->value;
    }
    padding->multiple = options->pad_multiple;
    if (padding->multiple < 1 || padding->multiple > INT32_MAX)
        reel_fail(REEL_ERROR_ARGUMENT, "pad_multiple must be from 1 to %d, not %" PRId64, INT32_MAX,
                  padding->multiple);
    if (padding->multiple > 1 && padding->count == 0)
        reel_fail(REEL_ERROR_ARGUMENT, "pad_multiple is given, but .pad names no field");
}

void rl_padding_free(rl_padding *padding) {
    for (int i = 0; i < padding->count; i++) {
        free((char *)padding->fields[i].field);
        free((char *)padding->fields[i].lengths);
        free((char *)padding->fields[i].padding_mask);
    }
}
