/* Metrics over many batches. They add up totals, on the device, and divide once at the end: so they
 * are exact for uneven batches and among ranks. */
#ifndef REEL_TRAIN_METRICS_H
#define REEL_TRAIN_METRICS_H

#include <reel/data.h>

REEL_BEGIN_DECLS

REEL_HANDLE(reel_metrics);

enum { REEL_INFER_AXIS = REEL_MAX_RANK };

/* There is always "loss". The others are named "accuracy", "top_5" and "perplexity". */
typedef struct reel_metrics_options {
    size_t struct_size;
    /* These two compare scores with integer classes, shaped as the scores without the class axis,
     * or with probabilities of the scores' shape. Among equal scores the lower class wins, and a
     * NaN is a miss. */
    bool accuracy;
    int64_t top_k;   /* 0 for none */
    bool perplexity; /* exp(loss), for a loss that is a mean cross-entropy */
    /* Inferred, it is 1 for [N, C, ...] and the last for [N, T, C]. If the first batch's shapes fit
     * both, that is an error. */
    int class_axis;
    int64_t ignore_index; /* targets of this class count for neither of the first two */
} reel_metrics_options;
#define REEL_METRICS_DEFAULTS_() .class_axis = REEL_INFER_AXIS, .ignore_index = -100,

/* Its state is this rank's totals. */
#define reel_metrics_new(...) \
    REEL_CALL0_(reel_metrics_new_with, reel_metrics_options, REEL_METRICS_DEFAULTS_, __VA_ARGS__)
REEL_API reel_metrics reel_metrics_new_with(const reel_metrics_options *options);
REEL_API void reel_metrics_defaults(reel_metrics_options *options, size_t size);

/* What a model made of one batch. Give what your metrics use. */
typedef struct reel_prediction {
    size_t struct_size;
    reel_tensor loss; /* one value, */
    int64_t count;    /* the mean over so many samples or tokens; at 0 it is not looked at */
    reel_tensor output, target;
    reel_batch batch; /* for metrics of your own */
} reel_prediction;
#define REEL_PREDICTION_DEFAULTS_() .count = 1,

/* Runs in a scope of its own, with gradients and autocast off. */
typedef reel_tensor (*reel_metric_function)(void *context, const reel_prediction *prediction);

typedef struct reel_metrics_add_options {
    size_t struct_size;
    void *context; /* must outlive the metrics */
    /* At 0 the function gives any number of values, and the metric is the mean of them all.
     * Otherwise it gives this many sums, such as a confusion matrix, and `finish` makes the metric
     * of their totals over all batches and ranks. */
    int sums;
    double (*finish)(void *context, const double *totals);
} reel_metrics_add_options;

/* Adds a metric of your own, under a new name, and resets the totals. A metric's function cannot
 * call it. */
#define reel_metrics_add(...) \
    REEL_CALL3_(reel_metrics_add_with, reel_metrics_add_options, REEL_NO_DEFAULTS_, __VA_ARGS__, )
REEL_API void reel_metrics_add_with(reel_metrics metrics, const char *name,
                                    reel_metric_function function,
                                    const reel_metrics_add_options *options);
REEL_API void reel_metrics_add_defaults(reel_metrics_add_options *options, size_t size);

/* Adds a batch to all totals, or on failure to none. It does not wait for the device. */
#define reel_metrics_update(...) \
    REEL_CALL1_(reel_metrics_update_with, reel_prediction, REEL_PREDICTION_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_status reel_metrics_update_with(reel_metrics metrics,
                                              const reel_prediction *prediction);
REEL_API void reel_prediction_defaults(reel_prediction *prediction, size_t size);

/* Works out the values, over all that every rank has added since the last reset. All ranks call it.
 */
REEL_API reel_status reel_metrics_compute(reel_metrics metrics);
/* Begins new totals, on the default device. The computed values stay. */
REEL_API void reel_metrics_reset(reel_metrics metrics);

/* As last computed. It is NaN before that, and for a mean of nothing. */
REEL_API double reel_metrics_value(reel_metrics metrics, const char *name);
REEL_API int reel_metrics_count(reel_metrics metrics);
/* Valid for as long as the metrics are. */
REEL_API const char *reel_metrics_name(reel_metrics metrics, int index);

REEL_END_DECLS
#endif
