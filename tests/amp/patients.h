/* Small models with the troubles of large ones, and a task for them to learn. */
#ifndef TESTS_AMP_PATIENTS_H
#define TESTS_AMP_PATIENTS_H

#include <reel/reel.h>

/* Each sequence of vectors is to give, at every place, a function of that vector and of the mean.
 */
typedef struct patient {
    reel_module model;
    reel_tensor teacher;
    double input_unit, target_unit; /* what the data are multiplied by */
    reel_tensor x, y;               /* the present batch */
} patient;

patient healthy_transformer(void);
/* A key projection with a huge bias, which softmax ignores but the logits must hold. */
patient large_logits(void);
/* Raw measurements, and a norm written as x * rsqrt(mean(x * x)). */
patient large_variance(void);
/* Residual branches that grow with depth. */
patient growing_stream(void);
/* Targets in a unit so large that the errors, and all gradients, are tiny. */
patient tiny_targets(void);

void draw_batch(patient *self);
reel_tensor patient_loss(void *self);

#endif
