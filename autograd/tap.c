#include "autograd/tap.h"

enum { MAX_TAPS = 16 };

/* Handles, so that a tap may end on any thread. */
static _Thread_local struct {
    reel_object handles[MAX_TAPS];
    int count;
} taps;

static void keep_live_except(reel_object unwanted) {
    int kept = 0;
    for (int i = 0; i < taps.count; i++)
        if (taps.handles[i] != unwanted && reel_is_live(taps.handles[i]))
            taps.handles[kept++] = taps.handles[i];
    taps.count = kept;
}

void rl_tap_add(rl_tap *tap) {
    keep_live_except(NULL);
    if (RL_REQUIRE(taps.count < MAX_TAPS, REEL_ERROR_ARGUMENT,
                   "a thread can record at most %d models at once", MAX_TAPS))
        taps.handles[taps.count++] = tap->object.handle;
}

void rl_tap_remove(const rl_tap *tap) { keep_live_except(tap->object.handle); }

bool rl_is_tapped(void) { return taps.count > 0 && rl_settings_now()->loss_scale == 0; }

reel_tensor rl_tell_taps(rl_tap_event event) {
    for (int i = 0; i < taps.count; i++) {
        rl_tap *tap = reel_is_live(taps.handles[i]) ? rl_lookup(taps.handles[i], NULL) : NULL;
        if (tap) tap->hear(tap, &event);
    }
    return event.gradient;
}
