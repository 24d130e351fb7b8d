/* All that Reel asks of MPI. It is a module of its own, so that a program run alone never loads
 * MPI, and so that it can be built against the MPI of a cluster. */
#ifndef RL_DIST_MPI_MODULE_H
#define RL_DIST_MPI_MODULE_H

#include "backend/transport.h"

/* Its sender, after so many meetings, has sent so many buckets. See relay.c. */
typedef struct rl_note {
    int64_t meetings, sent;
} rl_note;

typedef struct rl_mpi {
    int rank, size, local_rank;
    int host; /* the first rank on this host */
    /* Each has a communicator, so that a meeting can overtake the buckets that are under way. */
    rl_transport *meetings, *tensors;

    /* For a roll call: tells every other rank that this one is here; returns one that has said so
     * since the last call, or -1. */
    void (*announce)(void);
    int (*hear)(void);
    /* Around the ring of ranks: to the next one; and the latest from the one before, if any. */
    void (*pass_note)(rl_note note);
    void (*take_notes)(rl_note *latest);
    /* Whether an MPI_Comm, or for NULL MPI_COMM_WORLD, has these ranks in this order. */
    bool (*is_congruent)(const void *communicator);
    bool (*is_running)(void); /* false if the program has finalised MPI */
    void (*abort_job)(int status);
    /* Collective, and without a deadline. It finalises MPI if the module started it. */
    void (*close)(void);
} rl_mpi;

typedef void (*rl_fail_function)(reel_status status, const char *format, ...) REEL_PRINTF(2, 3);

/* The module's entry. `size` is sizeof(rl_mpi), and `communicator` an MPI_Comm's address or
 * NULL. It is collective, and has no deadline. */
typedef bool rl_mpi_entry(rl_mpi *mpi, size_t size, const void *communicator,
                          rl_fail_function fail);
#define RL_MPI_ENTRY "reel_module_open_mpi"

/* Its other export: the first line of the library's account of itself. It does not start MPI. */
typedef void rl_mpi_version(char *text, size_t size);
#define RL_MPI_VERSION "reel_module_mpi_version"

#endif
