/* Lowers the base rates when a metric stops improving. */
#include "base/options.h"
#include "optim/optimizer.h"

typedef struct plateau {
    rl_object object;
    reel_plateau_lr_options options;
    double best;
    int64_t num_bad_epochs, cooldown_counter;
} plateau;

static void list_state(void *object, reel_visitor *visitor) {
    plateau *self = object;
    reel_visit_constant(visitor, "maximize", self->options.maximize);
    reel_visit_f64(visitor, "best", &self->best);
    reel_visit_i64(visitor, "num_bad_epochs", &self->num_bad_epochs);
    reel_visit_i64(visitor, "cooldown_counter", &self->cooldown_counter);
}

static const rl_class plateau_class = {"plateau", NULL, list_state};

static bool has_min_lrs(const reel_plateau_lr_options *o) {
    for (int i = 0; i < RL_COUNT(o->min_lrs); i++)
        if (o->min_lrs[i] != 0) return true;
    return false;
}

static bool check_options(const reel_plateau_lr_options *o) {
    if (!RL_REQUIRE(o->min_lr_count >= 0 && o->min_lr_count <= RL_COUNT(o->min_lrs),
                    REEL_ERROR_ARGUMENT, "min_lr_count must be from 0 to %d, not %d",
                    RL_COUNT(o->min_lrs), o->min_lr_count) ||
        !RL_REQUIRE(o->min_lr_count > 0 || !has_min_lrs(o), REEL_ERROR_ARGUMENT,
                    "min_lrs needs min_lr_count"))
        return false;
    for (int i = 0; i < o->min_lr_count; i++) rl_check_setting("each of min_lrs", o->min_lrs[i]);
    return rl_check_below_1("factor", o->factor) && rl_check_setting("threshold", o->threshold) &&
           rl_check_at_least("patience", o->patience, 0) &&
           rl_check_at_least("cooldown", o->cooldown, 0) && rl_check_setting("eps", o->eps) &&
           rl_check_setting("min_lr", o->min_lr);
}

reel_status reel_plateau_lr_with(reel_optim optim, const reel_plateau_lr_options *options) {
    RL_READ_OPTIONS(reel_plateau_lr_options, o, REEL_PLATEAU_LR_DEFAULTS_, options);
    rl_optim *owner = rl_use(optim, &rl_optim_class);
    if (!owner || !check_options(&o)) return reel_error_status();
    plateau *self = rl_object_new(&plateau_class, sizeof *self);
    if (!self) return reel_error_status();
    self->options = o;
    self->best = o.maximize ? -INFINITY : INFINITY;
    rl_drop(owner->plateau);
    owner->plateau = rl_hold(self);
    return REEL_OK;
}

RL_DEFINE_DEFAULTS(reel_plateau_lr_defaults, reel_plateau_lr_options, REEL_PLATEAU_LR_DEFAULTS_)

/* NaN is never better. */
static bool is_better(const plateau *self, double metric) {
    const reel_plateau_lr_options *o = &self->options;
    double margin = o->maximize ? o->threshold : -o->threshold;
    double bar = o->absolute ? self->best + margin : self->best * (1 + margin);
    return o->maximize ? metric > bar : metric < bar;
}

static bool lower_rates(const plateau *self, rl_optim *optim) {
    const reel_plateau_lr_options *o = &self->options;
    bool lowered = false;
    for (int i = 0; i < optim->groups.count; i++) {
        double *lr = &optim->groups.items[i].lr;
        double lower = fmax(*lr * o->factor, i < o->min_lr_count ? o->min_lrs[i] : o->min_lr);
        if (*lr - lower <= o->eps) continue;
        *lr = lower;
        lowered = true;
    }
    return lowered;
}

bool reel_plateau_lr_step(reel_optim optim, double metric) {
    rl_optim *owner = rl_use(optim, &rl_optim_class);
    if (!owner || !RL_REQUIRE(owner->plateau, REEL_ERROR_ARGUMENT,
                              "the optimizer watches no metric: call reel_plateau_lr first"))
        return false;
    plateau *self = (plateau *)owner->plateau;
    bool better = is_better(self, metric), excused = self->cooldown_counter > 0;
    if (better) self->best = metric;
    if (excused) self->cooldown_counter--;
    self->num_bad_epochs = better || excused ? 0 : self->num_bad_epochs + 1;
    if (self->num_bad_epochs <= self->options.patience) return false;
    self->cooldown_counter = self->options.cooldown;
    self->num_bad_epochs = 0;
    return lower_rates(self, owner);
}
