/* What was live at each device's peak. Nothing is listed when a peak is reached: a block that was
 * born by then is entered when it is freed, or when the profile stops. */
#include "autograd/array.h"
#include "profile/profile.h"

#include <string.h>

/* It rises from one profile to the next, so a block's old birth and maker are never mistaken. */
static uint64_t births;

uint64_t rl_next_birth(void) { return births + 1; }

static reel_profile_site site_of(const rl_profile *self, int place) {
    place = rl_row_place(self, place);
    const rl_call_place *own = &self->places.items[place];
    return (reel_profile_site){rl_is_op_place(self, place) ? own->name : "",
                               self->modules.items[own->module].path, own->phase};
}

static rl_ledger *find_ledger(const rl_profile *self, const rl_device *device) {
    for (int i = 0; i < self->ledgers.count; i++)
        if (self->ledgers.items[i].device == device) return &self->ledgers.items[i];
    return NULL;
}

static void note_level(rl_profile *self, const rl_ledger *ledger, size_t live) {
    rl_add_event(self, (rl_trace_event){rl_profile_now(self), .value = (double)live,
                                        .track = RL_ON_LEDGER,
                                        .index = (unsigned)(ledger - self->ledgers.items)});
}

/* NULL if it is closed. `live` is the level before the change that is being noted. */
static rl_ledger *ledger_for(rl_profile *self, rl_device *device, size_t live) {
    rl_ledger *ledger = find_ledger(self, device);
    if (ledger) return ledger->is_closed ? NULL : ledger;
    rl_ledger fresh = {device, {(int64_t)live, site_of(self, RL_OUTSIDE)}, births};
    if (self->stage != RL_RECORDING || !RL_PUSH(self->ledgers, fresh)) return NULL;
    if (!self->ranges) self->ranges = device->stopwatch;
    ledger = &self->ledgers.items[self->ledgers.count - 1];
    note_level(self, ledger, live);
    return ledger;
}

void rl_open_ledger(rl_profile *self, rl_device *device) {
    ledger_for(self, device, device->allocator.live);
}

void rl_note_taken(rl_profile *self, rl_block *block) {
    size_t live = block->device->allocator.live, bytes = rl_block_bytes(block);
    rl_ledger *ledger = ledger_for(self, block->device, live - bytes);
    if (!ledger) return;
    int place = rl_place_here(self);
    block->birth = ++births;
    block->maker = (uint32_t)place;
    self->places.items[place].self.bytes += (int64_t)bytes;
    note_level(self, ledger, live);
    if ((int64_t)live <= ledger->peak.bytes) return;
    ledger->peak = (reel_memory_peak){(int64_t)live, site_of(self, place)};
    ledger->born_by_peak = births;
    ledger->live.count = 0;
    rl_index_free(&ledger->live_index);
}

static reel_memory_use use_of(const rl_block *block) {
    const rl_storage *owner = block->owner;
    if (!owner) return REEL_USE_WORKSPACE;
    rl_storage_use use = owner->use;
    switch (use) {
    case RL_HOLDS_PARAMETER: return REEL_USE_PARAMETER;
    case RL_HOLDS_BUFFER: return REEL_USE_BUFFER;
    case RL_HOLDS_WEIGHT_COPY: return REEL_USE_WEIGHT_COPY;
    case RL_HOLDS_GRADIENT: return REEL_USE_GRADIENT;
    case RL_HOLDS_OPTIMIZER: return REEL_USE_OPTIMIZER_STATE;
    default: return owner->saved ? REEL_USE_SAVED : REEL_USE_OTHER;
    }
}

static void enter_if_live_at_peak(const rl_profile *self, rl_ledger *ledger,
                                  const rl_block *block) {
    if (block->birth > ledger->born_by_peak) return;
    int maker = block->birth >= self->first_birth ? (int)block->maker : RL_OUTSIDE;
    reel_live_memory entry = {use_of(block), site_of(self, maker)};
    const void *key = rl_key_of(entry.made_by.op, self->places.items[maker].module,
                                (int64_t)entry.use * RL_PROFILE_PHASES + entry.made_by.phase);
    int at = rl_index_find(&ledger->live_index, key);
    if (at == RL_NONE) {
        at = ledger->live.count;
        if (!RL_PUSH(ledger->live, entry)) return;
        rl_index_put(&ledger->live_index, key, at);
    }
    ledger->live.items[at].blocks++;
    ledger->live.items[at].bytes += (int64_t)rl_block_bytes(block);
}

void rl_note_given(rl_profile *self, const rl_block *block) {
    size_t live = block->device->allocator.live;
    rl_ledger *ledger = ledger_for(self, block->device, live + rl_block_bytes(block));
    if (!ledger) return;
    note_level(self, ledger, live);
    enter_if_live_at_peak(self, ledger, block);
}

static int larger_first(const void *a, const void *b) {
    const reel_live_memory *x = a, *y = b;
    if (x->bytes != y->bytes) return x->bytes < y->bytes ? 1 : -1;
    int order = strcmp(x->made_by.module, y->made_by.module);
    return order ? order : strcmp(x->made_by.op, y->made_by.op);
}

void rl_close_ledger(rl_profile *self, const rl_device *device) {
    rl_ledger *ledger = find_ledger(self, device);
    if (!ledger) return;
    for (const rl_block *block = device->allocator.held; block; block = block->next_held)
        if (block->is_live) enter_if_live_at_peak(self, ledger, block);
    ledger->is_closed = true;
    if (ledger->live.count > 0)
        qsort(ledger->live.items, (size_t)ledger->live.count, sizeof(reel_live_memory),
              larger_first);
    ledger->peak.live = ledger->live.items;
    ledger->peak.count = ledger->live.count;
}
