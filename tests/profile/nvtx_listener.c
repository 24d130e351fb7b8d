/* A tool as NVTX loads one, through NVTX_INJECTION64_PATH. For each range that begins, it adds a
 * line to a text: the names of those that are open, as in "a>b>c". One thread alone may use it. */
#define NVTX_NO_IMPL
#include <nvtx3/nvToolsExt.h>
#include <stdio.h>
#include <string.h>

#define EXPORTED __attribute__((visibility("default")))

EXPORTED char nvtx_lines[1 << 16];
EXPORTED int nvtx_depth;
static char open_ranges[1024];

static int NVTX_API push(const char *name) {
    size_t open = strlen(open_ranges), used = strlen(nvtx_lines);
    snprintf(open_ranges + open, sizeof open_ranges - open, open ? ">%s" : "%s", name);
    snprintf(nvtx_lines + used, sizeof nvtx_lines - used, "%s\n", open_ranges);
    return nvtx_depth++;
}

static int NVTX_API pop(void) {
    char *last = strrchr(open_ranges, '>');
    *(last ? last : open_ranges) = '\0';
    return --nvtx_depth;
}

EXPORTED int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table);

int InitializeInjectionNvtx2(NvtxGetExportTableFunc_t get_table) {
    const NvtxExportTableCallbacks *callbacks = get_table(NVTX_ETID_CALLBACKS);
    NvtxFunctionTable table = NULL;
    unsigned size = 0;
    if (!callbacks || !callbacks->GetModuleFunctionTable(NVTX_CB_MODULE_CORE, &table, &size))
        return 0;
    *table[NVTX_CBID_CORE_RangePushA] = (NvtxFunctionPointer)push;
    *table[NVTX_CBID_CORE_RangePop] = (NvtxFunctionPointer)pop;
    return 1;
}
