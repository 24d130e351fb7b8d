/* One examination, as the files of this folder see it. A layer is one of the amp's places: a
 * module's own ops, or for layer 0 those of the loss function. */
#ifndef RL_AMP_DOCTOR_DOCTOR_H
#define RL_AMP_DOCTOR_DOCTOR_H

#include "amp/amp.h"
#include "amp/doctor/measure.h"
#include "autograd/observer.h"

#include <reel/snapshot.h>

/* The gradients, in the fp32 run, at one port of one kind of op, in the order of their rules. */
typedef struct rl_spectra {
    const char *op;
    int port; /* an input, or REEL_OP_MAX_INPUTS + an output */
    RL_LIST(rl_spectrum) spectra;
    int next; /* in the run that is under way */
} rl_spectra;

typedef struct rl_layer {
    int parent; /* 0 for the model and for layer 0 */
    RL_LIST(rl_spectra) series;
} rl_layer;

typedef struct rl_doctor {
    reel_doctor_options options; /* with .dtype settled */
    reel_module model;
    reel_doctor_loss loss;
    void *context;

    const rl_amp *plain; /* the configuration before the advice */
    int layer_count;
    rl_layer *layers;
    rl_index_map layer_of;                     /* by a module's handle */
    RL_LIST(const reel_op *) products_of_loss; /* only an override of the op reaches these */

    RL_LIST(reel_tensor) parameters; /* that are trained */
    RL_LIST(int) owners;             /* the layer of each */
    reel_tensor *fp32_gradients;     /* NULL for one that the loss does not depend on */

    reel_snapshot snapshot;
    bool *was_training;
    int runs;
} rl_doctor;

/* What one run finds in one layer. */
typedef struct rl_findings {
    bool ran;
    int products, low_products;
    rl_census forward, parameter_gradients;
    double error;
    reel_ailment ailment;
} rl_findings;

/* A gradient that a run holds in a narrow format. */
typedef struct rl_narrow_gradient {
    const rl_spectrum *spectrum;
    int layer;
    reel_dtype format;
} rl_narrow_gradient;

/* One run in low precision. */
typedef struct rl_trial {
    rl_findings *layers;
    RL_LIST(rl_narrow_gradient) gradients;
    double loss, loss_scale;
    double gradient_error; /* NaN if a gradient is not finite, or backward did not run */
    bool was_mended;       /* so the run is not what the configuration would give */
} rl_trial;

/* layers.c */
void rl_find_layers(rl_doctor *self);
void rl_free_layers(rl_doctor *self);
int rl_layer_at(rl_doctor *self, const rl_op_event *event);
bool rl_is_within(const rl_doctor *self, int layer, int ancestor);
/* Ops that only rearrange their input have no format of their own. */
bool rl_does_arithmetic(const reel_op *op);

/* Each observes until the current scope closes. See vetting.c, shadow.c and gradients.c. */
void rl_vet_loss_function(rl_doctor *doctor);
void rl_watch_forward(rl_doctor *doctor, rl_trial *trial, bool measures);
void rl_record_spectra(rl_doctor *self);
void rl_find_narrow_gradients(rl_doctor *self, rl_trial *trial);

/* The power of two that suits the most layers. It marks the others as ailing. */
double rl_choose_scale(const rl_doctor *self, rl_trial *trial);
reel_range_report rl_backward_range(const rl_trial *trial, int layer);

/* runs.c. The first gives the loss, and `*cause`, to be freed, if anything is not finite. */
double rl_run_in_fp32(rl_doctor *self, char **cause);
/* As the configuration is, at a given scale. */
rl_trial rl_run_plain(rl_doctor *self, double loss_scale);
/* Under a policy, mending each op that overflows, and at the best scale. */
rl_trial rl_run_trial(rl_doctor *self, reel_policy policy);
bool rl_is_clean(const rl_doctor *self, const rl_trial *trial);
void rl_trial_free(rl_trial *trial);
/* The first anomaly under a policy, to be freed; NULL if there is none. */
char *rl_first_anomaly(rl_doctor *self, reel_policy policy);

/* The configuration's policy, and then the overrides that keep the own ops of each layer that has
 * an ailment in fp32. `seen` is any trial's findings. */
reel_policy rl_prescribe(const rl_doctor *self, const reel_ailment *kept, const rl_findings *seen);
/* Fills `kept` from `first`, a trial that kept nothing, which it takes over. It returns the trial
 * that bears the result out, which is clean unless nothing helps. */
rl_trial rl_find_cure(rl_doctor *doctor, rl_trial first, reel_ailment *kept);

/* diagnosis.c: a report in the current scope, filled in these steps. */
typedef struct rl_diagnosis rl_diagnosis;
rl_diagnosis *rl_diagnosis_new(const rl_doctor *doctor);
reel_diagnosis *rl_public_part(rl_diagnosis *self);
void rl_report_before(rl_diagnosis *self, const rl_trial *plain, const rl_trial *mended);
void rl_report_advice(rl_diagnosis *self, const rl_trial *advised, const reel_ailment *kept);
/* Takes over `cause`, which may be NULL. */
void rl_finish_report(rl_diagnosis *self, reel_verdict verdict, char *cause, reel_policy policy);

#endif
