/* Starting and ending MPI, the roll call, and notes. */
#include "dist/mpi/transport.h"

#include <stdio.h>
#include <string.h>

enum { ROLL_CALL = 1, NOTE };

static MPI_Comm everyone; /* its duplicates inherit its error handler */
static int own_rank, ranks;
static bool started_here;

/* NOLINTBEGIN(clang-analyzer-optin.mpi.MPI-Checker): an absent rank never completes a request */
static void announce(void) {
    for (int other = 0; other < ranks; other++) {
        MPI_Request request;
        if (other != own_rank &&
            MPI_Isend(NULL, 0, MPI_BYTE, other, ROLL_CALL, everyone, &request) == MPI_SUCCESS)
            MPI_Request_free(&request);
    }
}
/* NOLINTEND(clang-analyzer-optin.mpi.MPI-Checker) */

static int hear(void) {
    int found = 0;
    MPI_Status status;
    if (MPI_Iprobe(MPI_ANY_SOURCE, ROLL_CALL, everyone, &found, &status) != MPI_SUCCESS || !found)
        return -1;
    MPI_Recv(NULL, 0, MPI_BYTE, status.MPI_SOURCE, ROLL_CALL, everyone, MPI_STATUS_IGNORE);
    return status.MPI_SOURCE;
}

static int next_rank(void) { return (own_rank + 1) % ranks; }
static int previous_rank(void) { return (own_rank + ranks - 1) % ranks; }

/* A failure here shows at the next meeting. So small a message does not wait for its receiver. */
static void pass_note(rl_note note) {
    MPI_Send(&note, 2, MPI_INT64_T, next_rank(), NOTE, everyone);
}

static bool receive_note(rl_note *note) {
    return MPI_Recv(note, 2, MPI_INT64_T, previous_rank(), NOTE, everyone, MPI_STATUS_IGNORE) ==
           MPI_SUCCESS;
}

static void take_notes(rl_note *latest) {
    for (int found = 0;
         MPI_Iprobe(previous_rank(), NOTE, everyone, &found, MPI_STATUS_IGNORE) == MPI_SUCCESS &&
         found && receive_note(latest);)
        continue;
}

/* Connects the ring before its first note, and empties it after its last. */
static void flush_ring(void) {
    if (ranks == 1) return;
    rl_note note = {0};
    pass_note((rl_note){.meetings = -1});
    while (note.meetings >= 0 && receive_note(&note)) continue;
}

static bool is_running(void) {
    int finalised = 0;
    return MPI_Finalized(&finalised) == MPI_SUCCESS && !finalised;
}

static bool is_congruent(const void *communicator) {
    MPI_Comm given = communicator ? *(const MPI_Comm *)communicator : MPI_COMM_WORLD;
    int likeness = MPI_UNEQUAL;
    if (is_running() && given != MPI_COMM_NULL) MPI_Comm_compare(everyone, given, &likeness);
    return likeness == MPI_CONGRUENT;
}

static void abort_job(int status) { MPI_Abort(everyone, status); }

static void close_mpi(void) {
    flush_ring();
    if (RL_MPI(MPI_Comm_free, &everyone) && started_here)
        rl_mpi_succeeded(MPI_Finalize(), "MPI_Finalize");
}

static bool start_mpi(const MPI_Comm *given) {
    int initialised = 0;
    if (!RL_MPI(MPI_Initialized, &initialised)) return false;
    const char *problem =
        !is_running()
            ? "MPI has been finalised, and cannot start again: join once, in the outermost scope"
        : given && !initialised ? "a communicator was given, but MPI has not been initialised"
        : given && *given == MPI_COMM_NULL ? "the communicator is MPI_COMM_NULL"
                                           : NULL;
    if (problem) rl_mpi_fail(REEL_ERROR_ARGUMENT, "%s", problem);
    started_here = !initialised;
    return !problem &&
           (initialised || RL_MPI(MPI_Init_thread, NULL, NULL, MPI_THREAD_FUNNELED, &(int){0}));
}

static bool find_host(rl_mpi *mpi) {
    MPI_Comm host;
    mpi->host = own_rank;
    return RL_MPI(MPI_Comm_split_type, everyone, MPI_COMM_TYPE_SHARED, own_rank, MPI_INFO_NULL,
                  &host) &&
           RL_MPI(MPI_Comm_rank, host, &mpi->local_rank) &&
           RL_MPI(MPI_Bcast, &mpi->host, 1, MPI_INT, 0, host) && RL_MPI(MPI_Comm_free, &host);
}

REEL_API rl_mpi_version reel_module_mpi_version;

void reel_module_mpi_version(char *text, size_t size) {
    char whole[MPI_MAX_LIBRARY_VERSION_STRING] = "";
    MPI_Get_library_version(whole, &(int){0});
    for (char *tab; (tab = strchr(whole, '\t'));) *tab = ' ';
    snprintf(text, size, "%.*s", (int)strcspn(whole, ",\n"), whole);
}

REEL_API rl_mpi_entry reel_module_open_mpi;

bool reel_module_open_mpi(rl_mpi *mpi, size_t size, const void *communicator,
                          rl_fail_function fail) {
    const MPI_Comm *given = communicator;
    rl_mpi_fail = fail;
    if (size != sizeof *mpi) {
        fail(REEL_ERROR_RANKS, "the MPI module is from another build of Reel");
        return false;
    }
    if (!start_mpi(given) || !RL_MPI(MPI_Comm_dup, given ? *given : MPI_COMM_WORLD, &everyone) ||
        !RL_MPI(MPI_Comm_set_errhandler, everyone, MPI_ERRORS_RETURN) ||
        !RL_MPI(MPI_Comm_rank, everyone, &own_rank) || !RL_MPI(MPI_Comm_size, everyone, &ranks))
        return false;
    *mpi = (rl_mpi){own_rank,
                    ranks,
                    .announce = announce,
                    .hear = hear,
                    .pass_note = pass_note,
                    .take_notes = take_notes,
                    .is_congruent = is_congruent,
                    .is_running = is_running,
                    .abort_job = abort_job,
                    .close = close_mpi};
    flush_ring();
    return find_host(mpi) && (mpi->meetings = rl_mpi_transport(everyone)) &&
           (mpi->tensors = rl_mpi_transport(everyone));
}
