/* The report as JSON, in ASCII. Jansson gives NULL when memory runs out, and passes it along. */
#include "diff/report/report.h"

#include <jansson.h>
#include <math.h>

/* JSON has no way to write bytes that are not UTF-8, so a name that has some is escaped. */
static json_t *text_json(const char *text) {
    json_t *exact = json_string(text);
    return exact ? exact : json_string(RL_DIFF_SHOWN(text));
}

static json_t *real_json(double value) {
    if (isfinite(value)) return json_real(value);
    return json_string(isnan(value) ? "nan" : value > 0 ? "inf" : "-inf");
}

/* Takes `item`. On failure the list becomes NULL. */
static void append(json_t **list, json_t *item) {
    if (json_array_append_new(*list, item) == 0) return;
    json_decref(*list);
    *list = NULL;
}

static void set(json_t **object, const char *key, json_t *value) {
    if (json_object_set_new(*object, key, value) == 0) return;
    json_decref(*object);
    *object = NULL;
}

static json_t *shape_json(reel_shape shape) {
    json_t *sizes = json_array();
    for (int axis = 0; axis < shape.rank; axis++) append(&sizes, json_integer(shape.dim[axis]));
    return sizes;
}

static json_t *finding_json(const rl_diff_finding *finding) {
    static const char *const causes[] = {"none",  "values",    "not_finite", "shape",
                                         "dtype", "only_in_a", "only_in_b"};
    if (!finding) return json_null();
    const reel_divergence *d = &finding->divergence;
    json_t *all = json_pack("{ss ss sI si so so}", "cause", causes[d->cause], "phase",
                            rl_diff_phase_name(d->phase), "step", (json_int_t)d->step, "rank",
                            d->rank, "module", text_json(d->module), "what", text_json(d->what));
    if (d->cause != REEL_CAUSE_ONLY_IN_B) set(&all, "shape", shape_json(d->shape));
    if (d->cause != REEL_CAUSE_ONLY_IN_A) set(&all, "shape_in_b", shape_json(d->shape_in_b));
    if (d->cause > REEL_CAUSE_NOT_FINITE) return all;
    set(&all, "count", json_integer(d->count));
    set(&all, "index", shape_json(d->index));
    const char *const keys[] = {"a", "b", "error", "allowed", "relative_error"};
    const double values[] = {d->a, d->b, d->error, d->allowed, d->relative_error};
    for (int i = 0; i < RL_COUNT(keys); i++) set(&all, keys[i], real_json(values[i]));
    return all;
}

static json_t *cell_json(const rl_diff_cell *cell) {
    json_t *errors = json_array();
    for (int step = 0; step < cell->error_by_step.count; step++) {
        double error = cell->error_by_step.items[step];
        append(&errors, error < 0 ? json_null() : real_json(error));
    }
    return json_pack("{sI sI so so so}", "compared", (json_int_t)cell->compared, "diverged",
                     (json_int_t)cell->diverged, "share_of_tolerance", real_json(cell->share),
                     "error_by_step", errors, "first", finding_json(cell->first));
}

static json_t *modules_json(const rl_diff *diff) {
    json_t *modules = json_array();
    for (const rl_diff_module *m = diff->root; m; m = rl_diff_next_module(m)) {
        json_t *own = json_pack("{so so si}", "path", text_json(m->path), "kind",
                                m->kind ? text_json(m->kind) : json_null(), "depth", m->depth);
        for (int phase = 0; phase < RL_DIFF_PHASES; phase++)
            if (m->cells[phase].compared || m->cells[phase].diverged)
                set(&own, rl_diff_phase_name((reel_diff_phase)phase), cell_json(&m->cells[phase]));
        append(&modules, own);
    }
    return modules;
}

static json_t *texts_json(const rl_diff_texts *texts) {
    json_t *list = json_array();
    for (int i = 0; i < texts->list.count; i++) append(&list, text_json(texts->list.items[i]));
    return list;
}

static json_t *firsts_json(const rl_diff_firsts *firsts) {
    json_t *all = json_object();
    for (int phase = 0; phase < RL_DIFF_PHASES; phase++)
        set(&all, rl_diff_phase_name((reel_diff_phase)phase), finding_json(firsts->of[phase]));
    return all;
}

static void add_note(void *context, const char *note) {
    append((json_t **)context, text_json(note));
}

/* DEL is the one control code that Jansson leaves as it is. */
static int write_escaped(const char *text, size_t size, void *stream) {
    for (const char *at = text; at < text + size; at++)
        (void)(*at == 0x7F ? fputs("\\u007F", stream) : fputc(*at, stream));
    return 0;
}

void rl_diff_write_json(const rl_diff *diff, FILE *out) {
    rl_diff_firsts firsts = rl_diff_firsts_of(diff);
    json_t *notes = json_array();
    rl_diff_each_note(diff, add_note, (void *)&notes);
    json_t *all = json_pack(
        "{sb so so ss ss ss? sI si sI sI so so so so so so}", "equal", diff->diverged == 0, "a",
        text_json(diff->labels[RL_DIFF_A]), "b", text_json(diff->labels[RL_DIFF_B]), "of",
        diff->is_of_runs ? "runs" : "contents", "mode", rl_diff_mode_name(diff->options.mode),
        "precision", diff->precision ? reel_dtype_name(diff->precision) : NULL, "steps",
        (json_int_t)diff->steps, "ranks", diff->ranks, "compared", (json_int_t)diff->compared,
        "diverged", (json_int_t)diff->diverged, "first", finding_json(firsts.of_all),
        "first_by_phase", firsts_json(&firsts), "only_in_a", texts_json(&diff->unpaired[RL_DIFF_A]),
        "only_in_b", texts_json(&diff->unpaired[RL_DIFF_B]), "notes", notes, "modules",
        modules_json(diff));
    if (json_dump_callback(all, write_escaped, out, JSON_INDENT(2) | JSON_ENSURE_ASCII) == 0)
        fputc('\n', out);
    else
        reel_fail(REEL_ERROR_MEMORY, "out of memory for the report");
    json_decref(all);
}
