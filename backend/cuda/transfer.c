/* Copies between the host and the device, and the faults that a wait brings to light. */
#include "backend/cuda/gpu.h"

#include <inttypes.h>
#include <string.h>

#define TRY(call) status = status == cudaSuccess ? (call) : status

cudaError_t rl_gpu_open_transfers(rl_gpu *gpu) {
    cudaError_t status = cudaStreamCreateWithFlags(&gpu->stream, cudaStreamNonBlocking);
    TRY(cudaStreamCreateWithFlags(&gpu->upload_stream, cudaStreamNonBlocking));
    TRY(cudaMallocHost((void **)&gpu->pinned, (size_t)RL_STAGES * RL_STAGE_BYTES));
    TRY(cudaMalloc((void **)&gpu->staged, (size_t)RL_STAGES * RL_STAGE_BYTES));
    TRY(cudaMalloc((void **)&gpu->fault, sizeof(rl_fault)));
    TRY(cudaMemsetAsync(gpu->fault, 0, sizeof(rl_fault), gpu->stream));
    for (int i = 0; i < RL_STAGES; i++) {
        TRY(cudaEventCreateWithFlags(&gpu->stages[i].arrived, cudaEventDisableTiming));
        TRY(cudaEventCreateWithFlags(&gpu->stages[i].consumed, cudaEventDisableTiming));
    }
    return status;
}

void rl_gpu_close_transfers(rl_gpu *gpu) {
    for (int i = 0; i < RL_STAGES; i++) {
        if (gpu->stages[i].arrived) cudaEventDestroy(gpu->stages[i].arrived);
        if (gpu->stages[i].consumed) cudaEventDestroy(gpu->stages[i].consumed);
    }
    if (gpu->fault) cudaFree(gpu->fault);
    if (gpu->staged) cudaFree(gpu->staged);
    if (gpu->pinned) cudaFreeHost(gpu->pinned);
    if (gpu->upload_stream) cudaStreamDestroy(gpu->upload_stream);
    if (gpu->stream) cudaStreamDestroy(gpu->stream);
}

/* The slow leg, over the bus, runs beside earlier kernels. It cannot go straight to `to`, which
 * those kernels may still be using under another name. An event never recorded counts as past. */
static bool upload_piece(rl_gpu *gpu, void *to, const void *host, size_t bytes) {
    const rl_staging_buffer *stage = &gpu->stages[gpu->next_stage];
    size_t place = (size_t)gpu->next_stage * RL_STAGE_BYTES;
    gpu->next_stage = (gpu->next_stage + 1) % RL_STAGES;
    if (!RL_CUDA(cudaEventSynchronize, stage->arrived)) return false;
    memcpy(gpu->pinned + place, host, bytes);
    return RL_CUDA(cudaStreamWaitEvent, gpu->upload_stream, stage->consumed, 0) &&
           RL_CUDA(cudaMemcpyAsync, gpu->staged + place, gpu->pinned + place, bytes,
                   cudaMemcpyHostToDevice, gpu->upload_stream) &&
           RL_CUDA(cudaEventRecord, stage->arrived, gpu->upload_stream) &&
           RL_CUDA(cudaStreamWaitEvent, gpu->stream, stage->arrived, 0) &&
           RL_CUDA(cudaMemcpyAsync, to, gpu->staged + place, bytes, cudaMemcpyDeviceToDevice,
                   gpu->stream) &&
           RL_CUDA(cudaEventRecord, stage->consumed, gpu->stream);
}

void rl_gpu_upload(rl_gpu *gpu, void *to, const void *host, size_t bytes) {
    for (size_t done = 0; done < bytes; done += RL_STAGE_BYTES)
        if (!upload_piece(gpu, (char *)to + done, (const char *)host + done,
                          RL_MIN(bytes - done, RL_STAGE_BYTES)))
            return;
}

static bool copy_to_host(rl_gpu *gpu, void *host, const void *from, size_t bytes) {
    return (bytes == 0 ||
            RL_CUDA(cudaMemcpyAsync, host, from, bytes, cudaMemcpyDeviceToHost, gpu->stream)) &&
           RL_CUDA(cudaStreamSynchronize, gpu->stream);
}

static void report_fault(rl_gpu *gpu) {
    rl_fault fault = {0};
    if (!gpu->fault_possible || !copy_to_host(gpu, &fault, gpu->fault, sizeof fault)) return;
    gpu->fault_possible = false;
    if (!fault.raised || !RL_CUDA(cudaMemsetAsync, gpu->fault, 0, sizeof fault, gpu->stream))
        return;
    gpu->device->faults++;
    reel_fail(REEL_ERROR_ARGUMENT,
              "index %" PRId64 " is out of range for size %" PRId64
              ", in an earlier gather, scatter_add, index_select or "
              "cross_entropy on %s. No update has been applied since",
              fault.index, fault.size, gpu->device->name);
}

void rl_gpu_download(rl_gpu *gpu, void *host, const void *from, size_t bytes) {
    if (copy_to_host(gpu, host, from, bytes)) report_fault(gpu);
}

void rl_gpu_synchronize(rl_gpu *gpu) { rl_gpu_download(gpu, NULL, NULL, 0); }
