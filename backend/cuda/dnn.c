#include "backend/cuda/dnn.h"

#define DNN(call, ...) (reel_ok() && succeeded(call(__VA_ARGS__), #call))

static bool succeeded(cudnnStatus_t status, const char *call) {
    if (status == CUDNN_STATUS_SUCCESS) return true;
    char detail[512] = "";
    cudnnGetLastErrorString(detail, sizeof detail);
    reel_fail(REEL_ERROR_DEVICE, "%s failed: %s: %s", call, cudnnGetErrorString(status), detail);
    return false;
}

bool rl_open_dnn(rl_gpu *gpu) {
    if (gpu->dnn) return true;
    cudnnHandle_t handle = NULL;
    if (!DNN(cudnnCreate, &handle)) return false;
    if (DNN(cudnnSetStream, handle, gpu->stream))
        gpu->dnn = handle;
    else
        cudnnDestroy(handle);
    return gpu->dnn != NULL;
}

static void destroy_descriptors(rl_descriptors *owner) {
    while (owner->count > 0)
        succeeded(cudnnBackendDestroyDescriptor(owner->items[--owner->count]),
                  "cudnnBackendDestroyDescriptor");
    free(owner->items);
    *owner = (rl_descriptors){0};
}

static rl_descriptor create(rl_descriptors *owner, cudnnBackendDescriptorType_t type) {
    rl_descriptor made = NULL;
    if (!DNN(cudnnBackendCreateDescriptor, type, &made) || RL_PUSH(*owner, made)) return made;
    cudnnBackendDestroyDescriptor(made);
    return NULL;
}

/* An engine that the heuristics offer may turn out not to work in any number of ways. */
static bool is_refusal(cudnnBackendDescriptorType_t type, cudnnStatus_t status) {
    return status != CUDNN_STATUS_SUCCESS &&
           (type == CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR ||
            CUDNN_STATUS_CATEGORY(status) == CUDNN_STATUS_NOT_SUPPORTED);
}

static bool lacks_a_descriptor(const rl_dnn_attribute *attribute) {
    for (int i = 0; attribute->type == CUDNN_TYPE_BACKEND_DESCRIPTOR && i < attribute->count; i++)
        if (!((const rl_descriptor *)attribute->values)[i]) return true;
    return false;
}

rl_descriptor rl_describe(rl_descriptors *owner, cudnnBackendDescriptorType_t type,
                          const rl_dnn_attribute *attributes, int count) {
    rl_descriptor made = create(owner, type);
    for (const rl_dnn_attribute *a = attributes; made && a < attributes + count; a++)
        if (lacks_a_descriptor(a) ||
            !DNN(cudnnBackendSetAttribute, made, a->name, a->type, a->count, a->values))
            return NULL;
    if (!made) return NULL;
    cudnnStatus_t status = cudnnBackendFinalize(made);
    return !is_refusal(type, status) && succeeded(status, "cudnnBackendFinalize") ? made : NULL;
}

static bool is_acceptable(rl_descriptors *owner, rl_descriptor configuration,
                          const rl_plan_request *request) {
    rl_descriptor engine = create(owner, CUDNN_BACKEND_ENGINE_DESCRIPTOR);
    cudnnBackendNumericalNote_t notes[CUDNN_NUMERICAL_NOTE_TYPE_COUNT];
    int64_t count = 0;
    if (!DNN(cudnnBackendGetAttribute, configuration, CUDNN_ATTR_ENGINECFG_ENGINE,
             CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &count, &engine) ||
        !DNN(cudnnBackendGetAttribute, engine, CUDNN_ATTR_ENGINE_NUMERICAL_NOTE,
             CUDNN_TYPE_NUMERICAL_NOTE, RL_COUNT(notes), &count, notes))
        return false;
    for (int64_t i = 0; i < RL_MIN(count, RL_COUNT(notes)); i++) {
        if (notes[i] == CUDNN_NUMERICAL_NOTE_DOWN_CONVERT_INPUTS ||
            notes[i] == CUDNN_NUMERICAL_NOTE_REDUCED_PRECISION_REDUCTION)
            return false;
        if (notes[i] == CUDNN_NUMERICAL_NOTE_NONDETERMINISTIC && request->repeatable) return false;
        if (notes[i] == CUDNN_NUMERICAL_NOTE_TENSOR_CORE && !request->tensor_cores) return false;
    }
    return true;
}

static bool make_plan(rl_gpu *gpu, rl_descriptors *owner, rl_descriptor configuration,
                      int64_t largest_workspace, rl_dnn_plan *plan) {
    int64_t count = 0;
    plan->plan = RL_DESCRIBE(owner, CUDNN_BACKEND_EXECUTION_PLAN_DESCRIPTOR,
                             {CUDNN_ATTR_EXECUTION_PLAN_HANDLE, CUDNN_TYPE_HANDLE, 1, &gpu->dnn},
                             {CUDNN_ATTR_EXECUTION_PLAN_ENGINE_CONFIG,
                              CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &configuration});
    return plan->plan &&
           DNN(cudnnBackendGetAttribute, plan->plan, CUDNN_ATTR_EXECUTION_PLAN_WORKSPACE_SIZE,
               CUDNN_TYPE_INT64, 1, &count, &plan->workspace_bytes) &&
           plan->workspace_bytes <= largest_workspace;
}

enum { MAX_ENGINES = 128 };

/* Asked once for a count and once for the engines. Only the second count is exact. */
static int ask_heuristics(rl_descriptors *owner, rl_descriptor graph, cudnnBackendHeurMode_t mode,
                          rl_descriptor *configurations) {
    rl_descriptor heuristics = RL_DESCRIBE(
        owner, CUDNN_BACKEND_ENGINEHEUR_DESCRIPTOR,
        {CUDNN_ATTR_ENGINEHEUR_OPERATION_GRAPH, CUDNN_TYPE_BACKEND_DESCRIPTOR, 1, &graph},
        {CUDNN_ATTR_ENGINEHEUR_MODE, CUDNN_TYPE_HEUR_MODE, 1, &mode});
    int64_t room = 0, count = 0;
    if (!heuristics || !DNN(cudnnBackendGetAttribute, heuristics, CUDNN_ATTR_ENGINEHEUR_RESULTS,
                            CUDNN_TYPE_BACKEND_DESCRIPTOR, 0, &room, NULL))
        return 0;
    room = RL_MIN(room, MAX_ENGINES);
    for (int i = 0; i < room; i++)
        configurations[i] = create(owner, CUDNN_BACKEND_ENGINECFG_DESCRIPTOR);
    if (room <= 0 || !DNN(cudnnBackendGetAttribute, heuristics, CUDNN_ATTR_ENGINEHEUR_RESULTS,
                          CUDNN_TYPE_BACKEND_DESCRIPTOR, room, &count, configurations))
        return 0;
    return (int)RL_MIN(count, room);
}

int rl_find_plans(rl_gpu *gpu, rl_descriptors *owner, const rl_descriptor *operations,
                  int operation_count, rl_plan_request request, rl_dnn_plan *plans) {
    static const cudnnBackendHeurMode_t modes[] = {CUDNN_HEUR_MODE_A, CUDNN_HEUR_MODE_FALLBACK};
    rl_descriptor graph = RL_DESCRIBE(
        owner, CUDNN_BACKEND_OPERATIONGRAPH_DESCRIPTOR,
        {CUDNN_ATTR_OPERATIONGRAPH_OPS, CUDNN_TYPE_BACKEND_DESCRIPTOR, operation_count, operations},
        {CUDNN_ATTR_OPERATIONGRAPH_HANDLE, CUDNN_TYPE_HANDLE, 1, &gpu->dnn});
    int found = 0;
    for (int mode = 0; mode < RL_COUNT(modes) && found == 0; mode++) {
        rl_descriptor configurations[MAX_ENGINES] = {0};
        int count = ask_heuristics(owner, graph, modes[mode], configurations);
        for (int i = 0; i < count && found < request.wanted; i++)
            found +=
                is_acceptable(owner, configurations[i], &request) &&
                make_plan(gpu, owner, configurations[i], request.largest_workspace, &plans[found]);
    }
    return found;
}

void rl_destroy_plans(rl_gpu *gpu, rl_descriptors *owner) {
    rl_cuda_succeeded(cudaStreamSynchronize(gpu->stream), "cudaStreamSynchronize");
    destroy_descriptors(owner);
}

void rl_execute_plan(rl_gpu *gpu, const rl_dnn_plan *plan, void *const *tensors, int count) {
    int64_t ids[RL_MAX_PLAN_OPERANDS], used = 0;
    void *pointers[RL_MAX_PLAN_OPERANDS];
    for (int i = 0; i < count; i++) {
        ids[used] = i + 1;
        pointers[used] = tensors[i];
        used += tensors[i] != NULL;
    }
    rl_block *workspace =
        reel_ok() ? rl_block_take(gpu->device, (size_t)plan->workspace_bytes) : NULL;
    if (!workspace) return;
    rl_descriptors owner = {0};
    rl_descriptor pack =
        RL_DESCRIBE(&owner, CUDNN_BACKEND_VARIANT_PACK_DESCRIPTOR,
                    {CUDNN_ATTR_VARIANT_PACK_UNIQUE_IDS, CUDNN_TYPE_INT64, used, ids},
                    {CUDNN_ATTR_VARIANT_PACK_DATA_POINTERS, CUDNN_TYPE_VOID_PTR, used, pointers},
                    {CUDNN_ATTR_VARIANT_PACK_WORKSPACE, CUDNN_TYPE_VOID_PTR, 1, &workspace->data});
    if (RL_REQUIRE(pack, REEL_ERROR_DEVICE, "cuDNN refused a plan's pointers"))
        (void)DNN(cudnnBackendExecute, gpu->dnn, plan->plan, pack);
    destroy_descriptors(&owner);
    rl_block_give(workspace);
}
