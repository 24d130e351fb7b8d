/* Training on many processes, started by mpirun or srun. Each is a rank, and together they are the
 * world. A program that is run alone is a world of one, in which all of this does the plain thing.
 *
 * Every rank makes the same collective calls, in the same order, from the thread that joined. Those
 * are the functions here that exchange values, an optimizer's step and norm after
 * reel_data_parallel, a synchronized batch norm, making a loader, and saving and loading a
 * checkpoint. A rank on which an error stands still takes part: the call then fails on all, and
 * names that rank. */
#ifndef REEL_DIST_H
#define REEL_DIST_H

#include <reel/module.h>
#include <reel/optim.h>

REEL_BEGIN_DECLS

enum { REEL_EXIT_DEADLINE = 124 };

REEL_HANDLE(reel_world);

typedef struct reel_world_options {
    size_t struct_size;
    /* Seconds that any wait for other ranks may take. After that the rank says what it waited for,
     * and ends the job with status REEL_EXIT_DEADLINE. REEL_TIMEOUT in the environment overrides
     * it. */
    double timeout;
    /* The address of your own MPI_Comm. Reel works on a duplicate, and leaves MPI to you. */
#ifdef MPI_VERSION
    const MPI_Comm *communicator;
#else
    const void *communicator;
#endif
} reel_world_options;
#define REEL_WORLD_DEFAULTS_() .timeout = 600,

/* Joins the other ranks, for as long as the result lives: until the current scope closes, unless
 * you retain it. Call it first, in a scope that the program closes: from then on "auto" and "cuda"
 * mean this rank's GPU, the ranks of a host divide its cores, and only rank 0 logs what is not an
 * error. It starts MPI only under a launcher, and ends it only if it started it. It fails if MPI
 * does not connect all the launcher's tasks.
 *
 * A process is in one world at a time. If the thread joins the same ranks again, it gets that
 * world, whose timeout stays. The thread that joined must be the last to let go of it. */
#define reel_join_world(...) \
    REEL_CALL0_(reel_join_world_with, reel_world_options, REEL_WORLD_DEFAULTS_, __VA_ARGS__)
REEL_API reel_world reel_join_world_with(const reel_world_options *options);
REEL_API void reel_world_defaults(reel_world_options *options, size_t size);

/* 1, 0 and 0 outside a world. The last counts among the ranks of this host. */
REEL_API int reel_world_size(void);
REEL_API int reel_world_rank(void);
REEL_API int reel_local_rank(void);

typedef enum reel_combination {
    REEL_COMBINE_SUM,
    REEL_COMBINE_MEAN, /* of floating-point tensors */
    REEL_COMBINE_PROD,
    REEL_COMBINE_MAX,
    REEL_COMBINE_MIN,
} reel_combination;

/* Every rank gives a tensor of the same shape, dtype and kind of device, with fewer than 2^31
 * elements, and gets a new one there, which has no gradient. CPU tensors go over MPI and GPU
 * tensors over NCCL. f16 and bf16 are combined in f32. */
REEL_API reel_tensor reel_all_reduce(reel_tensor x, reel_combination how);
REEL_API reel_tensor reel_broadcast(reel_tensor x, int root);
/* [...] to [ranks, ...]; and [ranks * n, ...] to this rank's [n, ...] of their combination. */
REEL_API reel_tensor reel_all_gather(reel_tensor x);
REEL_API reel_tensor reel_reduce_scatter(reel_tensor x, reel_combination how);
/* Returns once every rank has called it. It does not wait for GPUs. */
REEL_API reel_status reel_barrier(void);
/* For numbers on the host, such as a metric's total. After a failure they give NaN and false. */
REEL_API double reel_sum_over_ranks(double value);
REEL_API bool reel_any_rank(bool condition);

typedef struct reel_data_parallel_options {
    size_t struct_size;
    int64_t bucket_bytes; /* gradients travel in buckets of about this size */
    bool bf16_transfer;   /* they travel, and are summed, in bf16: half the bytes, and 8 bits */
    bool shard_optimizer; /* each rank keeps its share of the optimizer's state (ZeRO stage 1) */
    /* Batch norms take their statistics over all ranks, so each rank must run every pass, if need
     * be on an empty batch. Otherwise they are local, and each step spreads rank 0's running ones.
     */
    bool sync_batch_norm;
} reel_data_parallel_options;
#define REEL_DATA_PARALLEL_DEFAULTS_() .bucket_bytes = 16 << 20, .sync_batch_norm = true,

/* Makes `optim` train the same weights on every rank. It checks that all built the same model and
 * optimizer, gives them rank 0's values, and gives each its own part of the current random stream.
 * `model` may be NULL if the optimizer's parameters are all that there is.
 *
 * From then on a step uses the gradients of all ranks: their mean, or with .count in backward, the
 * mean over all that was counted. A rank that has no gradient adds nothing, and a parameter that
 * has none on any rank stays as it is. reel_grad still gives the rank's own. */
#define reel_data_parallel(...)                                                                    \
    REEL_CALL2_(reel_data_parallel_with, reel_data_parallel_options, REEL_DATA_PARALLEL_DEFAULTS_, \
                __VA_ARGS__, )
REEL_API reel_status reel_data_parallel_with(reel_module model, reel_optim optim,
                                             const reel_data_parallel_options *options);
REEL_API void reel_data_parallel_defaults(reel_data_parallel_options *options, size_t size);

typedef enum reel_bucket_count {
    REEL_BUCKETS,            /* into how many the optimizer's gradients are cut */
    REEL_BUCKET_BYTES,       /* what they hold together, as they travel */
    REEL_BUCKETS_SENT,       /* so far, over all steps */
    REEL_BUCKETS_SENT_EARLY, /* those of them that backward sent */
    REEL_BUCKETS_ARRIVED,    /* those of this step that are known to be complete */
} reel_bucket_count;

/* This rank's own figures, for diagnosis; 0 for an optimizer that is alone. */
REEL_API int64_t reel_buckets(reel_optim optim, reel_bucket_count count);

REEL_END_DECLS
#endif
