#include "autograd/scope.h"

#include "autograd/anomaly/anomaly.h"
#include "autograd/pin.h"

#include <pthread.h>

/* A scope is a mark in its thread's stack of held objects. */
typedef struct mark {
    uint64_t id;
    int first_held;
    bool sealed;
    rl_settings settings_before;
} mark;

static _Thread_local struct {
    RL_LIST(rl_object *) held, held_by_thread;
    RL_LIST(mark) marks;
    int floor; /* how many of the marks are pinned */
    rl_settings settings;
    uint64_t next_id; /* its upper bits differ among threads; 0 before the first use */
} thread;

static void drop_down_to(int count) {
    while (thread.held.count > count) rl_drop(thread.held.items[--thread.held.count]);
}

static void end_thread(void *unused) {
    (void)unused;
    drop_down_to(0);
    for (int i = 0; i < thread.held_by_thread.count; i++) rl_drop(thread.held_by_thread.items[i]);
    free(thread.held.items);
    free(thread.held_by_thread.items);
    free(thread.marks.items);
    thread = (__typeof__(thread)){0};
}

static pthread_key_t end_key;
static void make_end_key(void) { pthread_key_create(&end_key, end_thread); }

static void begin_thread(void) {
    static pthread_once_t once = PTHREAD_ONCE_INIT;
    static _Atomic uint64_t threads;
    if (thread.next_id) return;
    pthread_once(&once, make_end_key);
    pthread_setspecific(end_key, &thread);
    thread.next_id = (++threads << 44) + 1;
    rl_start_detecting(&thread.settings);
}

bool rl_scope_hold(void *object) {
    begin_thread();
    return RL_PUSH(thread.held, object) && rl_hold(object);
}

bool rl_thread_hold(void *object) {
    begin_thread();
    return RL_PUSH(thread.held_by_thread, object) && rl_hold(object);
}

bool rl_is_only_held_by(reel_scope scope, const void *object) {
    const mark *innermost = scope.id ? &thread.marks.items[thread.marks.count - 1] : NULL;
    return innermost && innermost->id == scope.id && thread.held.count > innermost->first_held &&
           thread.held.items[thread.held.count - 1] == object &&
           ((const rl_object *)object)->references == 1;
}

rl_settings *rl_settings_now(void) { return &thread.settings; }
rl_device *rl_default_device(void) {
    return thread.settings.device ? thread.settings.device : rl_cpu();
}
reel_device reel_default_device(void) { return rl_default_device()->id; }

void reel_use_device(reel_device device) {
    rl_device *found = rl_device_for(device);
    if (found) thread.settings.device = found;
}

void reel_no_grad(void) { thread.settings.no_grad = true; }
void reel_enable_grad(void) { thread.settings.no_grad = false; }
bool reel_is_grad_enabled(void) { return !thread.settings.no_grad; }

static reel_scope open_scope(bool sealed) {
    begin_thread();
    mark opened = {thread.next_id++, thread.held.count, sealed, thread.settings};
    return (reel_scope){RL_PUSH(thread.marks, opened) ? opened.id : 0};
}

/* The depth of an open scope, or -1 with an error. Only the library may pass a sealed one. */
static int depth_of(reel_scope scope, bool for_library) {
    for (int depth = thread.marks.count - 1; depth >= 0; depth--) {
        if ((thread.marks.items[depth].sealed || depth < thread.floor) && !for_library) break;
        if (thread.marks.items[depth].id == scope.id) return depth;
    }
    reel_fail(REEL_ERROR_HANDLE, "that scope is not open here: it is closed already, or belongs to "
                                 "another thread or to the caller of this module, op or hook");
    return -1;
}

static void close_at(int depth) {
    if (depth < 0) return;
    mark closed = thread.marks.items[depth];
    thread.marks.count = depth;
    thread.settings = closed.settings_before;
    drop_down_to(closed.first_held);
}

/* A reference that carries an object across the closing of its scope. */
static rl_object *pick_up(reel_object handle) {
    return handle ? rl_hold(rl_use(handle, NULL)) : NULL;
}

static void put_down(rl_object *object) {
    if (object) rl_scope_hold(object);
    rl_drop(object);
}

reel_scope reel_scope_open(void) { return open_scope(false); }

reel_status reel_scope_close(reel_scope scope) {
    close_at(depth_of(scope, false));
    return reel_error_status();
}

void reel_scope_return_object(reel_scope scope, reel_object result) {
    rl_object *carried = pick_up(result);
    close_at(depth_of(scope, false));
    put_down(carried);
}

reel_tensor reel_scope_return(reel_scope scope, reel_tensor result) {
    reel_scope_return_object(scope, result);
    return reel_ok() ? result : rl_invalid;
}

reel_tensor reel_scope_keep_only(reel_scope scope, reel_tensor keep) {
    int depth = depth_of(scope, false);
    if (depth < 0) return rl_invalid;
    rl_object *kept = pick_up(keep);
    if (depth + 1 < thread.marks.count) close_at(depth + 1);
    const rl_settings *now = &thread.settings;
    rl_object *in_use[] = {rl_hold(now->autocast), rl_hold(now->rng), rl_hold(now->kv_cache),
                           rl_hold(now->observers)};
    drop_down_to(thread.marks.items[depth].first_held);
    for (int i = 0; i < RL_COUNT(in_use); i++) put_down(in_use[i]);
    put_down(kept);
    return reel_ok() ? keep : rl_invalid;
}

rl_pin rl_pin_begin(reel_object handle) {
    rl_pin pin = {reel_is_live(handle) ? rl_hold(rl_lookup(handle, NULL)) : NULL, thread.floor};
    thread.floor = thread.marks.count;
    return pin;
}

void rl_pin_end(const rl_pin *pin) {
    thread.floor = pin->floor_before;
    rl_drop(pin->object);
}

reel_scope rl_scope_enter(void) { return open_scope(true); }

reel_scope rl_scope_enter_plain(rl_device *device) {
    reel_scope scope = rl_scope_enter();
    if (!scope.id) return scope;
    thread.settings.no_grad = true;
    thread.settings.autocast = NULL;
    thread.settings.records_in_region = false;
    thread.settings.plain_depth++;
    if (device) thread.settings.device = device;
    return scope;
}

reel_status rl_scope_leave(reel_scope scope) {
    close_at(depth_of(scope, true));
    return reel_error_status();
}

void rl_scope_leave_with(reel_scope scope, reel_tensor *results, int count) {
    rl_object *carried[REEL_OP_MAX_OUTPUTS];
    for (int i = 0; i < count; i++) carried[i] = pick_up(results[i]);
    rl_scope_leave(scope);
    for (int i = 0; i < count; i++) put_down(carried[i]);
    for (int i = 0; i < count && !reel_ok(); i++) results[i] = rl_invalid;
}

reel_tensor rl_scope_leave_returning(reel_scope scope, reel_tensor result) {
    rl_scope_leave_with(scope, &result, 1);
    return result;
}
