#include "tests/cuda/simulator/selftest/bench.h"

#include <nvrtc.h>
#include <stdio.h>

cudaStream_t stream;

cudaStream_t new_stream(void) {
    cudaStream_t made;
    OK(cudaStreamCreateWithFlags(&made, cudaStreamNonBlocking));
    return made;
}

int fresh_start(void **state) {
    (void)state;
    simulator_clear_faults();
    OK(cudaSetDevice(0));
    stream = new_stream();
    return 0;
}

float *on_device(const float *values, int count) {
    void *memory;
    size_t bytes = count * sizeof *values;
    OK(cudaMalloc(&memory, bytes));
    if (values) OK(cudaMemcpyAsync(memory, values, bytes, cudaMemcpyHostToDevice, stream));
    OK(cudaStreamSynchronize(stream));
    return memory;
}

void download(float *values, const float *from, int count) {
    OK(cudaMemcpyAsync(values, from, count * sizeof *values, cudaMemcpyDeviceToHost, stream));
}

cudaKernel_t kernel_of(const char *body) {
    char source[2048], cubin[4096];
    snprintf(source, sizeof source,
             "struct kernel_args { float *in, *out; int n; };\n"
             "RL_KERNEL(kernel, kernel_args) {\n"
             "    int t = threadIdx.x, i = blockIdx.x * blockDim.x + t;\n%s\n}\n",
             body);
    nvrtcProgram program;
    OK(nvrtcCreateProgram(&program, source, "test.cu", 0, NULL, NULL));
    OK(nvrtcCompileProgram(program, 1, (const char *[]){"-arch=sm_90"}));
    OK(nvrtcGetCUBIN(program, cubin));
    OK(nvrtcDestroyProgram(&program));
    cudaLibrary_t library;
    cudaKernel_t kernel;
    OK(cudaLibraryLoadData(&library, cubin, NULL, NULL, 0, NULL, NULL, 0));
    OK(cudaLibraryGetKernel(&kernel, library, "kernel"));
    return kernel;
}

cudaError_t launch(cudaKernel_t kernel, unsigned blocks, unsigned threads, kernel_args args) {
    return cudaLaunchKernel(kernel, (dim3){blocks, 1, 1}, (dim3){threads, 1, 1}, (void *[]){&args},
                            0, stream);
}

cudaError_t run(const char *body, unsigned blocks, unsigned threads, kernel_args args) {
    OK(launch(kernel_of(body), blocks, threads, args));
    return cudaStreamSynchronize(stream);
}
