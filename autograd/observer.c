#include "autograd/observer.h"

static void destroy(void *object) {
    rl_observers *self = object;
    rl_drop(self->newest);
    rl_drop(self->older);
}

static const rl_class observers_class = {"list of observers", destroy};

void rl_observe(rl_observer *observer) {
    rl_observers *self = observer ? rl_object_new(&observers_class, sizeof *self) : NULL;
    if (!self) return;
    self->newest = rl_hold(observer);
    self->older = rl_hold(rl_settings_now()->observers);
    rl_settings_now()->observers = self;
}

rl_site *rl_site_here(void) {
    size_t size = rl_module_path(NULL, 0) + 1;
    rl_site *site = rl_calloc(1, sizeof *site + size);
    if (!site) return NULL;
    site->module = rl_innermost_module();
    rl_module_path(site->path, size);
    return site;
}

void rl_site_enter(rl_frame *frame, const rl_site *site) {
    rl_frame_enter(frame, site ? RL_FRAME_SITE : RL_FRAME_MODULE, site ? site->path : NULL);
    frame->module = site ? site->module : NULL;
}

static reel_scope enter_unobserved(void) {
    reel_scope scope = rl_scope_enter_plain(NULL);
    if (!scope.id) return scope;
    rl_settings_now()->observers = NULL;
    rl_settings_now()->in_recorded_rule = false;
    return scope;
}

static void call(void (*function)(rl_observer *, const rl_op_event *), rl_observer *observer,
                 const rl_op_event *event) {
    if (!function) return;
    reel_scope scope = enter_unobserved();
    if (!scope.id) return;
    function(observer, event);
    rl_scope_leave(scope);
}

static void tell_oldest_first(const rl_observers *list, const rl_op_event *event) {
    if (!list) return;
    tell_oldest_first(list->older, event);
    call(list->newest->before, list->newest, event);
}

void rl_tell_before(rl_op_event *event) {
    static const rl_site nowhere;
    if (!event->site) event->site = &nowhere;
    event->outer = rl_settings_now()->observed;
    event->is_internal = !event->node && rl_settings_now()->plain_depth > 1;
    tell_oldest_first(rl_settings_now()->observers, event);
    rl_settings_now()->observed = event;
}

void rl_tell_after(const rl_op_event *event) {
    rl_settings_now()->observed = event->outer;
    for (const rl_observers *list = rl_settings_now()->observers; list; list = list->older)
        call(list->newest->after, list->newest, event);
}

void rl_tell_composite(const char *name, const reel_tensor *results, int count) {
    for (const rl_observers *list = rl_settings_now()->observers; list; list = list->older) {
        if (!list->newest->after_composite) continue;
        reel_scope scope = enter_unobserved();
        if (!scope.id) return;
        list->newest->after_composite(list->newest, name, results, count);
        rl_scope_leave(scope);
    }
}
