/* The search for a policy: keep what ails until a trial is clean, then give back all that can be.
 */
#include "amp/doctor/doctor.h"
#include "autograd/ops/registry.h"

#include <string.h>

static void keep_products_of_loss(const rl_doctor *self, reel_policy policy) {
    for (int i = 0; i < self->products_of_loss.count; i++) {
        const reel_op *op = self->products_of_loss.items[i];
        if (rl_is_builtin(op) || strcmp(op->name, "convolution") == 0)
            reel_policy_set_op(policy, op->name, REEL_F32);
        else
            reel_policy_set_custom_op(policy, op, REEL_F32);
    }
}

/* Whether the layer, or one below it, has a product that is to stay in low precision. */
static bool spares_a_product(const rl_doctor *self, int layer, const reel_ailment *kept,
                             const rl_findings *seen) {
    for (int i = layer; i < self->layer_count && rl_is_within(self, i, layer); i++)
        if (!kept[i] && seen[i].products > 0) return true;
    return false;
}

/* An override covers all below its module, so those with products get their format back. */
reel_policy rl_prescribe(const rl_doctor *self, const reel_ailment *kept, const rl_findings *seen) {
    const rl_policy *given = self->plain->policy;
    reel_policy policy = reel_policy_new();
    for (int i = 0; given && i < given->overrides.count; i++)
        rl_policy_set(rl_use(policy, &rl_policy_class), given->overrides.items[i]);
    if (kept[0]) keep_products_of_loss(self, policy);
    /* What the added overrides give each layer; REEL_AUTO if none covers it. */
    reel_dtype *imposed = rl_calloc((size_t)self->layer_count, sizeof(reel_dtype));
    for (int i = 1; imposed && i < self->layer_count; i++) {
        const rl_place *place = &self->plain->places.items[i];
        reel_dtype inherited = imposed[i] = imposed[self->layers[i].parent];
        if (kept[i])
            imposed[i] = REEL_F32;
        else if (inherited && (place->format == REEL_F32 || spares_a_product(self, i, kept, seen)))
            imposed[i] = place->format;
        if (imposed[i] != inherited) reel_policy_set_module(policy, place->path, imposed[i]);
    }
    free(imposed);
    return policy;
}

typedef struct search {
    rl_doctor *doctor;
    reel_ailment *kept;
    rl_trial best; /* of `kept` */
} search;

static rl_trial try_kept(const search *self) {
    reel_scope scope = rl_scope_enter();
    reel_policy policy = rl_prescribe(self->doctor, self->kept, self->best.layers);
    rl_trial trial = rl_run_trial(self->doctor, policy);
    rl_scope_leave(scope);
    return trial;
}

static void adopt(search *self, rl_trial trial) {
    rl_trial_free(&self->best);
    self->best = trial;
}

/* If the ailing layers are all kept already, the cause lies in what feeds them: so it keeps all,
 * and pruning finds it. False once nothing is left to keep. */
static bool keep_more(const search *self) {
    int added = 0;
    for (int all = 0; all < 2 && added == 0; all++) {
        for (int i = 0; i < self->doctor->layer_count; i++) {
            const rl_findings *found = &self->best.layers[i];
            if (self->kept[i] || !(all ? found->ran : found->ailment != REEL_AILMENT_NONE))
                continue;
            self->kept[i] = all ? REEL_AILMENT_ELSEWHERE : found->ailment;
            added++;
        }
    }
    return added > 0;
}

typedef struct candidate {
    int layer;
    reel_ailment ailment;
} candidate;

/* Gives back a whole group if the batch stays clean, and otherwise tries each half. So finding the
 * k layers that are needed among n takes about 2 k log(n / k) runs. */
static void prune(search *self, const candidate *group, int count, bool known_to_fail) {
    if (count == 0 || !reel_ok()) return;
    if (!known_to_fail) {
        for (int i = 0; i < count; i++) self->kept[group[i].layer] = REEL_AILMENT_NONE;
        rl_trial trial = try_kept(self);
        if (rl_is_clean(self->doctor, &trial)) {
            adopt(self, trial);
            return;
        }
        rl_trial_free(&trial);
        for (int i = 0; i < count; i++) self->kept[group[i].layer] = group[i].ailment;
    }
    if (count == 1) return;
    prune(self, group, count / 2, false);
    prune(self, group + count / 2, count - count / 2, false);
}

/* Layers with products come first, since they are the dearest to keep. */
static void prune_all(search *self) {
    RL_LIST(candidate) all = {0};
    for (int products = 1; products >= 0; products--)
        for (int i = 0; i < self->doctor->layer_count; i++)
            if (self->kept[i] && (self->best.layers[i].products > 0) == products)
                (void)RL_PUSH(all, (candidate){i, self->kept[i]});
    prune(self, all.items, all.count, true);
    free(all.items);
}

rl_trial rl_find_cure(rl_doctor *doctor, rl_trial first, reel_ailment *kept) {
    search self = {doctor, kept, first};
    while (reel_ok() && !rl_is_clean(doctor, &self.best) && keep_more(&self))
        adopt(&self, try_kept(&self));
    if (rl_is_clean(doctor, &self.best)) prune_all(&self);
    return self.best;
}
