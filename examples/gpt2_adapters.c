#include "gpt2_adapters.h"

#include <errno.h>
#include <libgen.h>
#include <limits.h>
#include <string.h>
#include <unistd.h>

reel_dtype parse_weight_format(const char *name) {
    if (!name) return REEL_AUTO;
    if (strcmp(name, "int8") == 0) return REEL_I8;
    if (strcmp(name, "int4") != 0)
        reel_fail(REEL_ERROR_ARGUMENT, "--quantize takes int8 or int4, not \"%s\"", name);
    return REEL_I4;
}

static void check_save_path(const char *path) {
    char folder[PATH_MAX];
    snprintf(folder, sizeof folder, "%s", path);
    const char *extension = strrchr(path, '.');
    if (!extension || strcmp(extension, ".safetensors") != 0)
        reel_fail(REEL_ERROR_ARGUMENT, "--save-adapters takes a .safetensors file, not %s", path);
    else if (access(dirname(folder), W_OK) != 0)
        reel_fail(REEL_ERROR_IO, "cannot save adapters to %s: %s", path, strerror(errno));
}

void check_adapter_flags(const adapter_flags *lora, const flags *given) {
    if (lora->rank > 0 && !given->data)
        reel_fail(REEL_ERROR_ARGUMENT, "--lora needs --data, to train the adapters on");
    if ((lora->save_path || lora->merge) && lora->rank == 0 && !lora->load_path)
        reel_fail(REEL_ERROR_ARGUMENT, "%s needs --lora or --load-adapters",
                  lora->merge ? "--merge" : "--save-adapters");
    if (lora->save_path) check_save_path(lora->save_path);
}

/* The packed weights are the model's only buffers. */
void print_weight_memory(reel_module model, const gpt_config *config) {
    const double mib = 1 << 20, width = (double)config->width;
    double bytes = (double)reel_params_numel(reel_buffers(model));
    double plain = 12 * width * width * (double)config->layers * sizeof(float);
    reel_device device = reel_default_device();
    if (reel_ok())
        fprintf(stderr,
                "The quantized linears take %.1f MiB, %.4f of their f32 size. The model takes "
                "%.1f MiB, and loading it took %.1f MiB\n",
                bytes / mib, bytes / plain, (double)reel_memory(device, REEL_MEMORY_LIVE) / mib,
                (double)reel_memory(device, REEL_MEMORY_PEAK) / mib);
}

reel_params adapt(reel_module model, const adapter_flags *lora) {
    reel_params adapters = NULL;
    if (lora->rank > 0)
        adapters = reel_add_lora(model, .rank = lora->rank, .alpha = 2 * (double)lora->rank);
    return lora->load_path ? reel_load_lora(model, lora->load_path) : adapters;
}
