/* A loader's own copy of its padding options. */
#ifndef RL_DATA_PADDING_H
#define RL_DATA_PADDING_H

#include <reel/data.h>

typedef struct rl_padding {
    reel_padding fields[REEL_MAX_PADDED_FIELDS];
    int count;
    int64_t multiple;
} rl_padding;

/* Fills a zeroed `padding`. Call rl_padding_free whatever the outcome. */
void rl_padding_read(rl_padding *padding, const reel_loader_options *options);
void rl_padding_free(rl_padding *padding);

/* What a field of a batch is to the padding. */
typedef enum rl_field_role { RL_UNPADDED, RL_PADDED, RL_LENGTHS, RL_MASK } rl_field_role;
rl_field_role rl_role_of(const rl_padding *padding, const char *name);

/* Whether padding adds the field. */
static inline bool rl_is_added(rl_field_role role) { return role == RL_LENGTHS || role == RL_MASK; }

#endif
