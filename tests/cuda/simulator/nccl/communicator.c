/* A communicator's life. Whatever may return ncclInProgress does, and takes more than one poll. */
#include "tests/cuda/simulator/nccl/communicator.h"

#include "tests/cuda/simulator/runtime/devices.h"

#include <fcntl.h>
#include <stdio.h>
#include <string.h>
#include <sys/mman.h>
#include <unistd.h>

enum { LEAST_POLLS = 2 };
static const char ID_PREFIX[] = "simulated:";
static char last_error[512];

ncclResult_t sim_nccl_failure(ncclResult_t result) {
    snprintf(last_error, sizeof last_error, "%s", simulator_last_complaint());
    return result;
}

const char *ncclGetLastError(ncclComm_t comm) {
    (void)comm;
    return last_error;
}

const char *ncclGetErrorString(ncclResult_t result) {
    switch (result) {
    case ncclSuccess: return "no error";
    case ncclUnhandledCudaError: return "a CUDA call failed";
    case ncclSystemError: return "a system call failed";
    case ncclInvalidArgument: return "invalid argument";
    case ncclInvalidUsage: return "invalid usage";
    case ncclRemoteError: return "a peer or the network failed";
    case ncclInProgress: return "in progress";
    default: return "internal error";
    }
}

/* The descriptor stays open, as the id is good for as long as its maker lives. */
ncclResult_t ncclGetVersion(int *version) {
    *version = NCCL_VERSION_CODE;
    return ncclSuccess;
}

ncclResult_t ncclGetUniqueId(ncclUniqueId *uniqueId) {
    SIM_CALL(sim_nccl_failure(ncclSystemError));
    int file = memfd_create("simulated-nccl", MFD_CLOEXEC);
    if (file < 0 || ftruncate(file, sizeof(sim_room)) != 0)
        return SIM_NCCL_REFUSE(ncclSystemError, "there is no shared memory for the ranks");
    *uniqueId = (ncclUniqueId){0};
    snprintf(uniqueId->internal, sizeof uniqueId->internal, "%s/proc/%d/fd/%d", ID_PREFIX,
             (int)getpid(), file);
    return ncclSuccess;
}

static sim_room *enter_room(const ncclUniqueId *id) {
    if (strncmp(id->internal, ID_PREFIX, strlen(ID_PREFIX)) != 0) return NULL;
    int file = open(id->internal + strlen(ID_PREFIX), O_RDWR | O_CLOEXEC);
    if (file < 0) return NULL;
    void *room = MAP_FAILED;
    if (lseek(file, 0, SEEK_END) == sizeof(sim_room))
        room = mmap(NULL, sizeof(sim_room), PROT_READ | PROT_WRITE, MAP_SHARED, file, 0);
    close(file);
    if (room == MAP_FAILED) return NULL;
    madvise(room, sizeof(sim_room), MADV_DONTDUMP);
    return room;
}

ncclResult_t ncclCommInitRankConfig(ncclComm_t *comm, int nranks, ncclUniqueId commId, int rank,
                                    ncclConfig_t *config) {
    SIM_CALL(sim_nccl_failure(ncclSystemError));
    const ncclConfig_t initial = NCCL_CONFIG_INITIALIZER;
    *comm = NULL;
    if (sim_availability()) return SIM_NCCL_REFUSE(ncclUnhandledCudaError, "there is no device");
    if (!config || config->magic != initial.magic || config->blocking != 0)
        return SIM_NCCL_REFUSE(ncclInvalidArgument, "only non-blocking communicators are "
                                                    "simulated, from NCCL_CONFIG_INITIALIZER");
    if (rank < 0 || rank >= nranks || nranks > SIM_MAX_DEVICES)
        return SIM_NCCL_REFUSE(ncclInvalidArgument, "there is no rank %d of %d", rank, nranks);
    sim_room *room = enter_room(&commId);
    if (!room) return SIM_NCCL_REFUSE(ncclSystemError, "the id is not from a live ncclGetUniqueId");
    sim_seat *seat = &room->seats[rank];
    if (seat->joined) {
        munmap(room, sizeof *room);
        return SIM_NCCL_REFUSE(ncclInvalidUsage, "rank %d has already joined with this id", rank);
    }
    seat->device = sim_current_device();
    seat->ranks = nranks;
    seat->joined = true;
    struct ncclComm made = {room, rank, nranks, seat->device, SIM_JOINING};
    *comm = sim_copy(&made, sizeof made);
    return ncclInProgress;
}

void sim_enter_phase(ncclComm_t communicator, sim_phase phase) {
    communicator->phase = phase;
    communicator->polls = 0;
}

/* As in NCCL, only the ranks that share a device find that out. The others wait for them. */
static void go_on_joining(ncclComm_t comm) {
    const sim_seat *seats = comm->room->seats;
    bool distinct = true;
    for (int i = 0; i < comm->ranks; i++)
        if (!seats[i].joined) return;
    for (int i = 0; i < comm->ranks; i++) {
        if (seats[i].ranks != comm->ranks)
            comm->error = SIM_NCCL_REFUSE(ncclInternalError, "rank %d counts %d ranks, not %d", i,
                                          seats[i].ranks, comm->ranks);
        if (i != comm->rank && seats[i].device == comm->device)
            comm->error = SIM_NCCL_REFUSE(ncclInvalidUsage, "ranks %d and %d are both on device %d",
                                          comm->rank, i, comm->device);
        for (int j = 0; j < i; j++) distinct &= seats[i].device != seats[j].device;
    }
    if (distinct) sim_enter_phase(comm, SIM_IDLE);
}

static void go_on_issuing(ncclComm_t comm) {
    bool *connected = &comm->connected[comm->issuing.terms.kind];
    for (int i = 0; i < comm->ranks && !*connected; i++)
        if (comm->room->seats[i].called < comm->issuing.number) return;
    *connected = true;
    sim_enter_phase(comm, SIM_IDLE);
    sim_enqueue_collective(&comm->issuing);
}

static void go_on_finalizing(ncclComm_t comm) {
    if (comm->last.stream && !sim_try_to_reach(comm->last)) return;
    comm->room->seats[comm->rank].leaving = true;
    for (int i = 0; i < comm->ranks; i++)
        if (!comm->room->seats[i].leaving) return;
    sim_enter_phase(comm, SIM_FINALIZED);
}

static bool is_live(ncclComm_t comm) {
    return (comm && comm->phase != SIM_GONE) ||
           SIM_REFUSE(false, "%p is no live communicator", (void *)comm);
}

static bool is_busy(ncclComm_t comm) {
    return comm->phase != SIM_IDLE && comm->phase != SIM_FINALIZED;
}

/* A planted failure is an error of the network, which sticks. */
ncclResult_t ncclCommGetAsyncError(ncclComm_t comm, ncclResult_t *asyncError) {
    SIM_LOCKED;
    if (!is_live(comm)) return ncclInvalidArgument;
    if (sim_call_fails(__func__)) comm->error = sim_nccl_failure(ncclRemoteError);
    if (!comm->error && is_busy(comm) && ++comm->polls >= LEAST_POLLS) {
        if (comm->phase == SIM_JOINING)
            go_on_joining(comm);
        else if (comm->phase == SIM_ISSUING)
            go_on_issuing(comm);
        else
            go_on_finalizing(comm);
    }
    *asyncError = comm->error ? comm->error : is_busy(comm) ? ncclInProgress : ncclSuccess;
    return ncclSuccess;
}

ncclResult_t sim_check_idle(ncclComm_t communicator) {
    if (!is_live(communicator)) return ncclInvalidArgument;
    if (communicator->error || communicator->phase == SIM_IDLE) return communicator->error;
    return SIM_NCCL_REFUSE(ncclInvalidArgument, "the communicator is %s",
                           is_busy(communicator) ? "still in progress" : "finalized");
}

ncclResult_t ncclCommFinalize(ncclComm_t comm) {
    SIM_CALL(sim_nccl_failure(ncclSystemError));
    ncclResult_t refusal = sim_check_idle(comm);
    if (refusal) return refusal;
    sim_enter_phase(comm, SIM_FINALIZING);
    return ncclInProgress;
}

static ncclResult_t end(ncclComm_t comm) {
    comm->room->seats[comm->rank].leaving = true;
    munmap(comm->room, sizeof *comm->room);
    sim_enter_phase(comm, SIM_GONE);
    return ncclSuccess;
}

ncclResult_t ncclCommDestroy(ncclComm_t comm) {
    SIM_CALL(sim_nccl_failure(ncclSystemError));
    if (!is_live(comm)) return ncclInvalidArgument;
    if (comm->phase == SIM_FINALIZED) return end(comm);
    return SIM_NCCL_REFUSE(ncclInvalidUsage, "destroying before finalizing may block for ever");
}

/* The peers are not told. A planted failure is the one that the real call is known for: it hangs.
 */
ncclResult_t ncclCommAbort(ncclComm_t comm) {
    {
        SIM_LOCKED;
        if (!sim_call_fails(__func__)) return is_live(comm) ? end(comm) : ncclInvalidArgument;
    }
    for (;;) pause();
}
