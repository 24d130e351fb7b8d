/* Turns a job into oneDNN's descriptors. Versions 2 and 3 differ here, and nowhere else. */
#ifndef RL_BACKEND_CPU_ONEDNN_DESCRIBE_H
#define RL_BACKEND_CPU_ONEDNN_DESCRIBE_H

#include "backend/backend.h"

#include <dnnl.h>

#if DNNL_VERSION_MAJOR >= 3
typedef const_dnnl_memory_desc_t rl_dnnl_layout;
#else
typedef const dnnl_memory_desc_t *rl_dnnl_layout;
#endif

enum { RL_DNNL_MATMUL = RL_CONV_WEIGHT_GRAD + 1 };
enum { RL_DNNL_SOURCE, RL_DNNL_WEIGHTS, RL_DNNL_DESTINATION, RL_DNNL_BIAS, RL_DNNL_OPERANDS };

/* All that decides which kernel runs. It has no padding, so it compares as bytes. */
typedef struct rl_dnnl_job {
    int64_t kind; /* a rl_conv_pass, or RL_DNNL_MATMUL */
    int64_t threads;
    rl_window window;
    struct rl_dnnl_operand {
        int64_t dtype, rank; /* rank 0: absent */
        int64_t dim[5], stride[5];
    } operand[RL_DNNL_OPERANDS];
} rl_dnnl_job;

/* A convolution picks its own layout for the weights. The caller supplies the scratch memory. */
dnnl_status_t rl_dnnl_describe(const rl_dnnl_job *job, dnnl_engine_t engine,
                               dnnl_primitive_desc_t *description);
/* A memory object, with no data yet, for the weights as the job lays them out. */
dnnl_status_t rl_dnnl_given_weights(const rl_dnnl_job *job, dnnl_engine_t engine,
                                    dnnl_memory_t *memory);

#endif
