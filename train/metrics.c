/* Every metric is a few sums and a function of their totals. All totals lie in one f64 vector, so
 * an update is one write and computing is one collective. */
#include "autograd/object.h"
#include "autograd/pin.h"
#include "base/options.h"
#include "train/metrics_classes.h"

#include <inttypes.h>
#include <reel/amp.h>
#include <reel/dist.h>
#include <reel/ops.h>
#include <string.h>

typedef struct metric {
    char *name;
    reel_metric_function function;
    reel_metrics_add_options how;
    double value;
} metric;

typedef struct rl_metrics {
    rl_object object;
    reel_metrics_options options;
    RL_LIST(metric) list;
    rl_object *totals;
    int sums;
    int busy; /* calls that are running the metrics' functions */
} rl_metrics;

static void destroy_metrics(void *object) {
    rl_metrics *self = object;
    for (int i = 0; i < self->list.count; i++) free(self->list.items[i].name);
    free(self->list.items);
    rl_drop(self->totals);
}

static void list_state(void *object, reel_visitor *visitor) {
    const rl_metrics *self = object;
    reel_visit_tensor(visitor, "totals", rl_handle_of(self->totals));
}

static const rl_class metrics_class = {"set of metrics", destroy_metrics, list_state};

static reel_tensor total_and_count(reel_tensor total, int64_t count) {
    return reel_stack((reel_tensor[]){total, reel_full_like(total, (double)count)}, 2, 0);
}

static reel_tensor loss_sums(void *context, const reel_prediction *seen) {
    (void)context;
    if (!seen->loss || seen->count == 0) return reel_zeros(REEL_SHAPE(2), REEL_F64);
    reel_tensor loss = reel_cast(reel_reshape(seen->loss, REEL_NO_DIMS), REEL_F64);
    return total_and_count(reel_mul(loss, reel_integer(seen->count)), seen->count);
}

static reel_tensor accuracy_sums(void *options, const reel_prediction *seen) {
    return rl_count_hits(options, seen, 1);
}

static reel_tensor top_k_sums(void *options, const reel_prediction *seen) {
    return rl_count_hits(options, seen, ((reel_metrics_options *)options)->top_k);
}

static double mean(void *context, const double *totals) {
    (void)context;
    return totals[1] > 0 ? totals[0] / totals[1] : NAN;
}

static double exp_of_mean(void *context, const double *totals) {
    return exp(mean(context, totals));
}

static int sums_of(const metric *one) { return one->how.sums ? one->how.sums : 2; }

static const metric *find(const rl_metrics *self, const char *name) {
    for (int i = 0; name && i < self->list.count; i++)
        if (strcmp(self->list.items[i].name, name) == 0) return &self->list.items[i];
    return NULL;
}

static void begin_totals(rl_metrics *self, int sums) {
    reel_scope scope = reel_scope_open();
    rl_object *totals = rl_use(reel_materialize(reel_zeros(REEL_SHAPE(sums), REEL_F64)), NULL);
    if (totals) {
        rl_drop(self->totals);
        self->totals = rl_hold(totals);
        self->sums = sums;
    }
    reel_scope_close(scope);
}

void reel_metrics_reset(reel_metrics metrics) {
    rl_metrics *self = rl_use(metrics, &metrics_class);
    if (self) begin_totals(self, self->sums);
}

void reel_metrics_add_with(reel_metrics metrics, const char *name, reel_metric_function function,
                           const reel_metrics_add_options *options) {
    RL_READ_OPTIONS(reel_metrics_add_options, how, REEL_NO_DEFAULTS_, options);
    rl_metrics *self = rl_use(metrics, &metrics_class);
    if (!self ||
        !RL_REQUIRE(!self->busy, REEL_ERROR_ARGUMENT, "a metric's function cannot add a metric") ||
        !RL_REQUIRE(name && *name && function, REEL_ERROR_ARGUMENT,
                    "a metric needs a name and a function") ||
        !RL_REQUIRE(!find(self, name), REEL_ERROR_ARGUMENT, "there is already a metric \"%s\"",
                    name) ||
        !RL_REQUIRE(how.finish ? how.sums > 0 && how.sums < INT32_MAX - self->sums : how.sums == 0,
                    REEL_ERROR_ARGUMENT,
                    "the metric \"%s\" needs both a positive .sums and .finish, or neither", name))
        return;
    metric added = {rl_format("%s", name), function, how, NAN};
    if (added.name && RL_PUSH(self->list, added)) {
        begin_totals(self, self->sums + sums_of(&added));
        if (reel_ok()) return;
        self->list.count--;
    }
    free(added.name);
}

reel_metrics reel_metrics_new_with(const reel_metrics_options *options) {
    RL_READ_OPTIONS(reel_metrics_options, chosen, REEL_METRICS_DEFAULTS_, options);
    RL_REQUIRE(chosen.top_k >= 0, REEL_ERROR_ARGUMENT,
               "top_k must not be negative, but is %" PRId64, chosen.top_k);
    rl_metrics *self = rl_object_new(&metrics_class, sizeof *self);
    if (!self) return rl_invalid;
    self->options = chosen;
    reel_metrics metrics = rl_handle_of(self);
    char top_k[32];
    snprintf(top_k, sizeof top_k, "top_%" PRId64, chosen.top_k);
    reel_metrics_add(metrics, "loss", loss_sums, .sums = 2, .finish = mean);
    if (chosen.accuracy)
        reel_metrics_add(metrics, "accuracy", accuracy_sums, .context = &self->options, .sums = 2,
                         .finish = mean);
    if (chosen.top_k)
        reel_metrics_add(metrics, top_k, top_k_sums, .context = &self->options, .sums = 2,
                         .finish = mean);
    if (chosen.perplexity)
        reel_metrics_add(metrics, "perplexity", loss_sums, .sums = 2, .finish = exp_of_mean);
    return rl_handle_of(self);
}

static reel_tensor batch_sums(const metric *one, const reel_prediction *seen, reel_device device) {
    reel_scope scope = reel_scope_open();
    reel_tensor values = one->function(one->how.context, seen);
    RL_REQUIRE(values, REEL_ERROR_ARGUMENT, "the metric \"%s\" gave no tensor", one->name);
    values = reel_flatten(reel_unsqueeze(reel_cast(values, REEL_F64), 0), 0);
    int64_t count = reel_numel(values);
    if (one->how.sums == 0)
        values = total_and_count(reel_sum(values, REEL_ALL_AXES, false), count);
    else
        RL_REQUIRE(count == one->how.sums, REEL_ERROR_SHAPE,
                   "the metric \"%s\" gave %" PRId64 " sums, but its .sums is %d", one->name, count,
                   one->how.sums);
    return reel_scope_return(scope, reel_to_device(values, device));
}

reel_status reel_metrics_update_with(reel_metrics metrics, const reel_prediction *prediction) {
    RL_PIN(metrics);
    RL_READ_OPTIONS(reel_prediction, seen, REEL_PREDICTION_DEFAULTS_, prediction);
    RL_REQUIRE(seen.count >= 0, REEL_ERROR_ARGUMENT,
               "a prediction's count must not be negative, but is %" PRId64, seen.count);
    rl_metrics *self = rl_use(metrics, &metrics_class);
    reel_tensor *parts = self ? rl_calloc((size_t)self->list.count, sizeof(reel_tensor)) : NULL;
    if (!parts) return reel_error_status();
    reel_scope scope = reel_scope_open();
    reel_no_grad();
    reel_autocast(NULL);
    if (seen.output) reel_use_device(reel_device_of(seen.output));
    reel_tensor totals = rl_handle_of(self->totals);
    self->busy++;
    for (int i = 0; i < self->list.count && reel_ok(); i++)
        parts[i] = batch_sums(&self->list.items[i], &seen, reel_device_of(totals));
    self->busy--;
    reel_assign(totals, reel_materialize(reel_add(totals, reel_cat(parts, self->list.count, 0))));
    free((void *)parts);
    return reel_scope_close(scope);
}

reel_status reel_metrics_compute(reel_metrics metrics) {
    RL_PIN(metrics);
    rl_metrics *self = rl_use(metrics, &metrics_class);
    double *totals = self ? rl_calloc((size_t)self->sums, sizeof *totals) : NULL;
    reel_scope scope = reel_scope_open();
    reel_tensor own = reel_to_device(self ? rl_handle_of(self->totals) : rl_invalid, REEL_CPU);
    reel_copy_out(reel_all_reduce(own, REEL_COMBINE_SUM), totals, REEL_F64, NULL);
    for (int i = 0, first = 0; totals && reel_ok() && i < self->list.count; i++) {
        metric *one = &self->list.items[i];
        self->busy++;
        one->value = (one->how.finish ? one->how.finish : mean)(one->how.context, totals + first);
        self->busy--;
        first += sums_of(one);
    }
    free(totals);
    return reel_scope_close(scope);
}

double reel_metrics_value(reel_metrics metrics, const char *name) {
    const rl_metrics *self = rl_lookup(metrics, &metrics_class);
    const metric *found = self ? find(self, name) : NULL;
    if (self && !found)
        reel_fail(REEL_ERROR_ARGUMENT, "there is no metric \"%s\"", name ? name : "");
    return found ? found->value : NAN;
}

int reel_metrics_count(reel_metrics metrics) {
    const rl_metrics *self = rl_lookup(metrics, &metrics_class);
    return self ? self->list.count : 0;
}

const char *reel_metrics_name(reel_metrics metrics, int index) {
    const rl_metrics *self = rl_lookup(metrics, &metrics_class);
    if (self && index >= 0 && index < self->list.count) return self->list.items[index].name;
    reel_fail(REEL_ERROR_ARGUMENT, "there is no metric number %d", index);
    return "";
}

RL_DEFINE_DEFAULTS(reel_metrics_defaults, reel_metrics_options, REEL_METRICS_DEFAULTS_)
RL_DEFINE_DEFAULTS(reel_metrics_add_defaults, reel_metrics_add_options, REEL_NO_DEFAULTS_)
RL_DEFINE_DEFAULTS(reel_prediction_defaults, reel_prediction, REEL_PREDICTION_DEFAULTS_)
