/* The model summary: list the modules, watch one run of them, and print a table. */
#include "base/dotted.h"
#include "io/file.h"
#include "nn/layer.h"

#include <reel/random.h>
#include <string.h>

typedef struct row {
    rl_module *module;
    char *path, *shapes; /* `shapes` is NULL until the module has run */
    int64_t parameters;
    bool has_tied;
    int calls_to_come; /* a module that is listed n times shows its nth call in its nth row */
    int64_t hook;
} row;

/* A parameter or a buffer, listed once. */
typedef struct held {
    reel_tensor tensor, before;
    uint64_t version;
} held;

typedef struct total {
    int64_t count, bytes;
} total;

typedef struct table {
    RL_LIST(row) rows;
    RL_LIST(held) tensors;
    total trainable, frozen, buffers;
} table;

static void count_tensor(table *self, row *owner, const rl_member *member) {
    reel_tensor x = member->object->handle;
    bool is_parameter = member->kind == RL_PARAMETER;
    for (int i = 0; i < self->tensors.count; i++) {
        if (self->tensors.items[i].tensor != x) continue;
        owner->has_tied |= is_parameter;
        return;
    }
    if (!RL_PUSH(self->tensors, (held){x})) return;
    total *sum = &self->buffers;
    if (is_parameter) {
        sum = reel_requires_grad(x) ? &self->trainable : &self->frozen;
        owner->parameters += reel_numel(x);
    }
    sum->count += reel_numel(x);
    sum->bytes += reel_numel(x) * (int64_t)reel_dtype_size(reel_dtype_of(x));
}

/* Takes over `path`. */
static void list_rows(table *self, rl_module *module, char *path) {
    row own = {module, path, .calls_to_come = 1};
    for (int i = 0; i < self->rows.count; i++)
        own.calls_to_come += self->rows.items[i].module == module;
    for (int i = 0; i < module->members.count; i++)
        if (module->members.items[i].kind != RL_CHILD)
            count_tensor(self, &own, &module->members.items[i]);
    if (!path || !RL_PUSH(self->rows, own)) {
        free(path);
        return;
    }
    for (int i = 0; i < module->members.count; i++) {
        const rl_member *member = &module->members.items[i];
        if (member->kind == RL_CHILD)
            list_rows(self, (rl_module *)member->object, rl_path_below(path, member->name));
    }
}

static void note_shapes(void *context, reel_module_call *call) {
    row *self = context;
    if (self->calls_to_come-- <= 0) return;
    for (int i = 0; i < call->outputs && call->out[i]; i++) {
        reel_shape shape = reel_shape_of(call->out[i]);
        char *earlier = self->shapes;
        self->shapes =
            rl_format("%s%s%s", i && earlier ? earlier : "", i ? " " : "", RL_SHAPE_TEXT(shape));
        free(earlier);
    }
}

static uint64_t version_of(reel_tensor x) { return rl_array_of(x)->storage->version; }

/* A clone is deferred, so it costs nothing unless the run writes to the original. */
static void remember_values(table *self) {
    for (int i = 0; i < self->tensors.count; i++) {
        held *entry = &self->tensors.items[i];
        entry->before = reel_clone(entry->tensor);
        entry->version = version_of(entry->tensor);
    }
}

static void restore_values(const table *self) {
    for (int i = 0; i < self->tensors.count; i++) {
        const held *entry = &self->tensors.items[i];
        if (version_of(entry->tensor) != entry->version) reel_assign(entry->tensor, entry->before);
    }
}

static void watch_run(table *self, rl_module *root, const reel_tensor *in, int inputs) {
    reel_no_grad();
    reel_eval_in_scope(rl_handle_of(root));
    reel_use_rng(reel_rng_new(0));
    remember_values(self);
    for (int i = 0; i < self->rows.count; i++) {
        row *r = &self->rows.items[i];
        r->hook = reel_on_forward(r->module->object.handle, note_shapes, r);
    }
    reel_tensor out;
    reel_forward_many(rl_handle_of(root), in, inputs, &out, 1);
    for (int i = 0; i < self->rows.count; i++) {
        const row *r = &self->rows.items[i];
        rl_hooks_remove(&r->module->hooks, r->hook);
    }
    restore_values(self);
}

/* A number with commas between its thousands. */
typedef struct grouped {
    char text[32];
} grouped;

static grouped group(int64_t number) {
    char digits[24];
    grouped result = {""};
    int count = snprintf(digits, sizeof digits, "%" PRId64, number);
    for (int i = 0, at = 0; i < count; i++) {
        if (i > 0 && (count - i) % 3 == 0) result.text[at++] = ',';
        result.text[at++] = digits[i];
    }
    return result;
}

typedef struct widths {
    int path, kind, count;
} widths;

static void print_line(FILE *stream, widths w, const char *path, const char *kind,
                       const char *count, const char *shapes, bool tied) {
    fprintf(stream, "%-*s  %-*s  %*s%s%s%s\n", w.path, path, w.kind, kind, w.count, count,
            shapes ? "  " : "", shapes ? shapes : "", tied ? "  (tied)" : "");
}

static void print_total(FILE *stream, const char *name, total sum) {
    fprintf(stream, "%-11s %s (%s bytes)\n", name, group(sum.count).text, group(sum.bytes).text);
}

static void print_table(FILE *stream, const table *self, bool ran) {
    static const char root[] = "(model)";
    widths w = {(int)strlen(root), (int)strlen("Kind"), (int)strlen("Parameters")};
    for (int i = 0; i < self->rows.count; i++) {
        const row *r = &self->rows.items[i];
        w = (widths){RL_MAX(w.path, (int)strlen(r->path)),
                     RL_MAX(w.kind, (int)strlen(r->module->kind)),
                     RL_MAX(w.count, (int)strlen(group(r->parameters).text))};
    }
    print_line(stream, w, "Path", "Kind", "Parameters", ran ? "Output" : NULL, false);
    for (int i = 0; i < self->rows.count; i++) {
        const row *r = &self->rows.items[i];
        print_line(stream, w, *r->path ? r->path : root, r->module->kind, group(r->parameters).text,
                   ran && !r->shapes ? "not called" : r->shapes, r->has_tied);
    }
    fputc('\n', stream);
    print_total(stream, "Parameters:",
                (total){self->trainable.count + self->frozen.count,
                        self->trainable.bytes + self->frozen.bytes});
    print_total(stream, "Trainable:", self->trainable);
    print_total(stream, "Frozen:", self->frozen);
    print_total(stream, "Buffers:", self->buffers);
    rl_check_stream(stream, "the summary");
}

reel_status reel_summary_many(reel_module module, FILE *stream, const reel_tensor *in, int inputs) {
    if (!RL_REQUIRE(stream, REEL_ERROR_ARGUMENT, "summary: the stream is NULL"))
        return reel_error_status();
    reel_scope scope = rl_scope_enter();
    table self = {0};
    rl_module *root = module ? rl_module_use(module) : NULL;
    if (root && rl_scope_hold(root)) list_rows(&self, root, rl_format("%s", ""));
    if (root && inputs != 0 && reel_ok()) watch_run(&self, root, in, inputs);
    if (reel_ok()) print_table(stream, &self, inputs != 0);
    for (int i = 0; i < self.rows.count; i++) {
        free(self.rows.items[i].path);
        free(self.rows.items[i].shapes);
    }
    free(self.rows.items);
    free(self.tensors.items);
    return rl_scope_leave(scope);
}

reel_status reel_summary(reel_module module, FILE *stream, reel_tensor x) {
    return reel_summary_many(module, stream, &x, x ? 1 : 0);
}
