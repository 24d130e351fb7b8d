/* Eval mode for the length of a scope, which holds an object whose end gives the modes back. */
#include "nn/module.h"

typedef struct evaluation {
    rl_object object;
    RL_LIST(rl_module *) were_training;
} evaluation;

static void end_evaluation(void *object) {
    evaluation *self = object;
    for (int i = 0; i < self->were_training.count; i++) {
        self->were_training.items[i]->training = true;
        rl_drop(self->were_training.items[i]);
    }
    free((void *)self->were_training.items);
}

static const rl_class evaluation_class = {"evaluation", end_evaluation};

static void switch_to_eval(evaluation *self, rl_module *module) {
    if (module->training && RL_PUSH(self->were_training, module)) {
        rl_hold(module);
        module->training = false;
    }
    for (int i = 0; i < module->members.count; i++)
        if (module->members.items[i].kind == RL_CHILD)
            switch_to_eval(self, (rl_module *)module->members.items[i].object);
}

void reel_eval_in_scope(reel_module module) {
    rl_module *root = module ? rl_module_use(module) : NULL;
    evaluation *self = root ? rl_object_new(&evaluation_class, sizeof *self) : NULL;
    if (self) switch_to_eval(self, root);
}
