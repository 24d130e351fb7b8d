/* The precision doctor: where low precision harms a model, and the least that cures it. */
#ifndef REEL_AMP_DOCTOR_H
#define REEL_AMP_DOCTOR_H

#include <reel/amp.h>
#include <reel/state.h>

REEL_BEGIN_DECLS

/* Runs the model on one batch, the same at every call, and returns the loss: one element. It calls
 * neither reel_autocast nor backward. */
typedef reel_tensor (*reel_doctor_loss)(void *context);

typedef struct reel_doctor_options {
    size_t struct_size;
    /* REEL_F16, REEL_BF16 or REEL_F8_E4M3. REEL_AUTO is that of .amp, or else REEL_F16. */
    reel_dtype dtype;
    reel_amp amp;     /* if given, the doctor starts from its policy, sizes and loss scale */
    double headroom;  /* how many times its largest value a layer must have room for; at least 1 */
    double tolerance; /* the relative error that one layer may add */
    double gradient_tolerance; /* that of any layer's gradient; INFINITY accepts any */
    reel_object state; /* whatever else the loss function changes, such as a stream of its own */
} reel_doctor_options;
#define REEL_DOCTOR_DEFAULTS_() .headroom = 4, .tolerance = 0.1, .gradient_tolerance = 0.5,

typedef enum reel_verdict {
    REEL_VERDICT_SOUND,      /* no module need be kept in fp32; the loss scale may still matter */
    REEL_VERDICT_TREATED,    /* under the policy, the batch has run clean */
    REEL_VERDICT_FP32_FAILS, /* the loss or a gradient is not finite in fp32 either */
    REEL_VERDICT_INCURABLE,  /* it is not clean even with every module kept in fp32 */
} reel_verdict;

/* Why a layer is kept in fp32. */
typedef enum reel_ailment {
    REEL_AILMENT_NONE,
    REEL_AILMENT_OVERFLOW,
    REEL_AILMENT_NO_HEADROOM,
    REEL_AILMENT_ERROR,          /* above .tolerance */
    REEL_AILMENT_GRADIENT_RANGE, /* the loss scale that suits the other layers does not suit it */
    REEL_AILMENT_ELSEWHERE,      /* another layer, the loss or the gradients fail otherwise */
} reel_ailment;

/* Of the values that a layer holds in a narrow format. The shares are from 0 to 1. */
typedef struct reel_range_report {
    int64_t values;
    double overflowed, flushed;
    double largest; /* in magnitude, as fp32 has it, and times any loss scale */
    int64_t reserved_[2];
} reel_range_report;

/* A module's own ops, without those of the modules below it. */
typedef struct reel_layer_report {
    const char *path; /* "." for the model, and "" for the ops of the loss function */
    const char *kind;
    /* Before the advice. Each layer has sound inputs, whatever overflowed before it. */
    reel_range_report forward, backward;
    double error; /* relative, in the 2-norm, against the same ops in fp32 on the same inputs */
    /* Under the advice. */
    reel_ailment kept_for;
    reel_range_report advised_backward;
    double gradient_error; /* of its own parameters, against fp32; it includes other layers' part */
    int products, low_products;
    int64_t reserved_[4];
} reel_layer_report;

/* One run of the batch. */
typedef struct reel_outcome {
    double loss_scale, loss;
    double gradient_error;      /* of all parameters, against fp32; NaN if one is not finite */
    int products, low_products; /* calls of linear, matmul, convolution, attention and the like */
    int64_t reserved_[2];
} reel_outcome;

/* All that it points to lasts until the scope closes in which it was made. */
typedef struct reel_diagnosis {
    reel_verdict verdict;
    const char *cause; /* for the last two verdicts, what went wrong and where; otherwise "" */
    reel_dtype dtype;
    /* The advice, for reel_amp_new's .policy and .init_scale. The policy includes that of .amp, and
     * for the last two verdicts the advice changes nothing. */
    reel_policy policy;
    double loss_scale;
    int kept; /* how many layers the advice keeps in fp32 */
    double fp32_loss;
    reel_outcome before, advised;
    int runs; /* of the loss function */
    int layer_count;
    const reel_layer_report *layers; /* those that ran an op, in the model's order; the loss last */
} reel_diagnosis;

/* Runs the batch in fp32 and in low precision, and again under its advice until that is clean and
 * has nothing to spare. The model, its gradients, the current random stream, .amp and .state are
 * left as they were, also after a failure, which returns NULL. No other rank takes part. The
 * model's hooks run as in any pass, and an op's forward may be called twice. */
#define reel_doctor(...) \
    REEL_CALL3_(reel_doctor_with, reel_doctor_options, REEL_DOCTOR_DEFAULTS_, __VA_ARGS__, )
REEL_API const reel_diagnosis *reel_doctor_with(reel_module model, reel_doctor_loss loss,
                                                void *context, const reel_doctor_options *options);
REEL_API void reel_doctor_defaults(reel_doctor_options *options, size_t size);

/* A table with a row for each layer, and then the advice. */
REEL_API reel_status reel_diagnosis_print(const reel_diagnosis *diagnosis, FILE *stream);

REEL_END_DECLS
#endif
