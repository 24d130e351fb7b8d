/* reel-bench: times the steps of one workload, and prints a line of JSON. */
#include "ceiling.h"
#include "resident.h"
#include "timing.h"

#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>
#include <string.h>

enum { EXIT_USAGE = 2, MAX_SECONDS = 3600, MAX_SCALE = 1000 };

typedef struct request {
    timing_plan plan;
    const char *device; /* by name, since "auto" and "cuda" depend on the rank */
    int batch_scale, depth_scale;
    bool ceiling, describe, unrepeatable;
} request;

static void print_usage(FILE *stream) {
    enum { NAMES_TO_A_LINE = 7 };
    fputs("Usage: reel-bench WORKLOAD [FLAG]...\n"
          "Times whole steps, and prints a line of JSON. The workloads are:",
          stream);
    for (int i = 0; workloads[i].name; i++)
        fprintf(stream, "%s%s", i % NAMES_TO_A_LINE ? " " : "\n  ", workloads[i].name);
    fputs("\n\n"
          "  --precision NAME  fp32 (the default), tf32, bf16, pure-bf16, fp16, fp8, fp64 or auto\n"
          "  --device NAME     auto (the default), cpu, cuda or cuda:N\n"
          "  --seconds S       how long to measure, after the warm-up (default 2)\n"
          "  --scale-batch N   with N times the batch\n"
          "  --scale-depth N   with N times the hidden layers or blocks\n"
          "  --first-step      time only the first step, with its planning and compiling\n"
          "  --trainer         run the steps through reel_fit, with its bar and both logs\n"
          "  --ceiling         also measure the CPU's peak rate, and give a step's time at it\n"
          "  --unrepeatable    on a GPU, allow the faster kernels whose results may vary\n"
          "  --describe        with no workload: only say what the device is\n"
          "  --help            print this\n\n"
          "Under mpirun or srun, each rank takes the workload's whole batch:\n"
          "  --shard-optimizer each keeps only its share of the optimizer's state\n"
          "  --bf16-transfer   gradients travel in bf16\n",
          stream);
}

static _Noreturn void refuse(void) {
    print_usage(stderr);
    exit(EXIT_USAGE);
}

static const workload *parse_workload(int count, char **words) {
    if (count != 1) {
        reel_fail(REEL_ERROR_ARGUMENT, "name one workload, not %d", count);
        refuse();
    }
    for (const workload *work = workloads; work->name; work++)
        if (strcmp(work->name, words[0]) == 0) return work;
    reel_fail(REEL_ERROR_ARGUMENT, "there is no workload \"%s\"", words[0]);
    refuse();
}

static double parse_seconds(const char *text) {
    char *end = NULL;
    double seconds = strtod(text, &end);
    if (*end || !(seconds > 0 && seconds <= MAX_SECONDS))
        reel_fail(REEL_ERROR_ARGUMENT, "--seconds takes a number above 0 and up to %d, not \"%s\"",
                  MAX_SECONDS, text);
    return seconds;
}

static int parse_scale(const char *flag, const char *text) {
    char *end = NULL;
    long scale = strtol(text, &end, 10);
    if (!*end && scale >= 1 && scale <= MAX_SCALE) return (int)scale;
    reel_fail(REEL_ERROR_ARGUMENT, "%s takes a whole number from 1 to %d, not \"%s\"", flag,
              MAX_SCALE, text);
    return 1;
}

static void check_combination(const request *asked) {
    const timing_plan *plan = &asked->plan;
    const workload *work = plan->work;
    if (plan->trainer && plan->first_step)
        reel_fail(REEL_ERROR_ARGUMENT, "--trainer times a run under way, and not --first-step");
    if (!work) return;
    if (asked->depth_scale > 1 && !work->size.layers)
        reel_fail(REEL_ERROR_ARGUMENT, "%s has no layer for --scale-depth to repeat", work->name);
    if (asked->depth_scale * work->size.layers > MOST_LAYERS)
        reel_fail(REEL_ERROR_ARGUMENT, "--scale-depth gives more than %d layers", MOST_LAYERS);
    if (asked->batch_scale > 1 && !work->random_batch)
        reel_fail(REEL_ERROR_ARGUMENT, "%s has no batch for --scale-batch to grow", work->name);
    if (work->pass && (plan->trainer || plan->precision != REEL_F32))
        reel_fail(REEL_ERROR_ARGUMENT, "%s trains nothing: it takes only fp32, and no --trainer",
                  work->name);
}

static request parse_request(int argc, char **argv) {
    static const struct option options[] = {
        {"precision", required_argument, NULL, 'p'},
        {"device", required_argument, NULL, 'd'},
        {"seconds", required_argument, NULL, 's'},
        {"scale-batch", required_argument, NULL, 'b'},
        {"scale-depth", required_argument, NULL, 'l'},
        {"first-step", no_argument, NULL, 'f'},
        {"trainer", no_argument, NULL, 't'},
        {"ceiling", no_argument, NULL, 'c'},
        {"unrepeatable", no_argument, NULL, 'u'},
        {"describe", no_argument, NULL, 'D'},
        {"shard-optimizer", no_argument, NULL, 'S'},
        {"bf16-transfer", no_argument, NULL, 'B'},
        {"help", no_argument, NULL, 'h'},
        {0},
    };
    request asked = {.plan = {.precision = REEL_F32, .master_weights = true, .seconds = 2},
                     .device = "auto",
                     .batch_scale = 1,
                     .depth_scale = 1};
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        switch (option) {
        case 'p':
            asked.plan.precision = reel_parse_precision(optarg, &asked.plan.master_weights);
            break;
        case 'd': asked.device = optarg; break;
        case 's': asked.plan.seconds = parse_seconds(optarg); break;
        case 'b': asked.batch_scale = parse_scale("--scale-batch", optarg); break;
        case 'l': asked.depth_scale = parse_scale("--scale-depth", optarg); break;
        case 'f': asked.plan.first_step = true; break;
        case 't': asked.plan.trainer = true; break;
        case 'c': asked.ceiling = true; break;
        case 'u': asked.unrepeatable = true; break;
        case 'D': asked.describe = true; break;
        case 'S': asked.plan.shard_optimizer = true; break;
        case 'B': asked.plan.bf16_transfer = true; break;
        case 'h': print_usage(stdout); exit(EXIT_SUCCESS);
        default: refuse();
        }
    }
    if (!asked.describe)
        asked.plan.work = parse_workload(argc - optind, argv + optind);
    else if (optind < argc)
        reel_fail(REEL_ERROR_ARGUMENT, "--describe times nothing, so it takes no workload");
    check_combination(&asked);
    if (!reel_ok()) refuse();
    return asked;
}

static reel_device choose_device(const request *asked) {
    reel_device device = reel_parse_device(asked->device);
    if (asked->ceiling && device.kind != REEL_DEVICE_CPU)
        reel_fail(REEL_ERROR_ARGUMENT, "--ceiling measures the CPU: add --device cpu");
    if (!reel_ok()) refuse();
    return device;
}

static void print_json_string(const char *text) {
    putchar('"');
    for (const unsigned char *c = (const unsigned char *)text; *c; c++)
        printf(*c < ' ' || *c == '"' || *c == '\\' ? "\\u%04x" : "%c", *c);
    putchar('"');
}

static void print_machine(reel_device device, size_t idle_bytes) {
    printf("\"resident_bytes\": %zu, \"idle_resident_bytes\": %zu, ", peak_resident_bytes(),
           idle_bytes);
    printf("\"threads\": %d, \"description\": ", reel_threads());
    print_json_string(reel_device_description(device));
}

static void describe(reel_device device) {
    printf("{\"device\": \"%s\", ", reel_device_name(device));
    print_machine(device, peak_resident_bytes());
    puts("}");
}

static void print_size(workload_size size, timing steps) {
    double sample_layers = (double)size.batch * size.layers;
    printf("\"parameters\": %" PRId64 ", \"batch\": %" PRId64 ", ", steps.parameters, size.batch);
    if (size.layers)
        printf("\"layers\": %d, \"us_per_sample_and_layer\": %.5g, ", size.layers,
               1e3 * steps.ms / sample_layers);
}

/* The work, the memory, the threads and the ceiling are those of one rank. */
static void print_result(const request *asked, timing steps, size_t idle_bytes) {
    const timing_plan *plan = &asked->plan;
    double gflop = 1e-9 * steps.flops;
    if (!reel_ok()) return;
    printf("{\"workload\": \"%s\", \"precision\": \"%s\", \"device\": \"%s\", \"ms\": %.5g, "
           "\"gflop\": %.5g, \"peak_bytes\": %zu, ",
           plan->work->name, reel_precision_name(plan->precision, plan->master_weights),
           reel_device_name(reel_default_device()), steps.ms, gflop, steps.peak_bytes);
    if (plan->trainer) printf("\"trainer_ratio\": %.4f, ", steps.trainer_ratio);
    print_size(plan->size, steps);
    printf("\"ranks\": %d, \"buckets\": %" PRId64 ", \"bucket_bytes\": %" PRId64 ", ",
           reel_world_size(), steps.buckets, steps.bucket_bytes);
    print_machine(reel_default_device(), idle_bytes);
    if (asked->ceiling) {
        ceiling peak = measure_ceiling(plan->precision, reel_threads());
        printf(", \"ceiling_ms\": %.5g, \"ceiling_gflop_per_s\": %.5g, "
               "\"ceiling_instructions\": \"%s\"",
               1e3 * gflop / peak.gflop_per_s, peak.gflop_per_s, peak.instructions);
    }
    puts("}");
}

static void serve(request *asked) {
    reel_device device = choose_device(asked);
    if (!asked->plan.work) {
        if (reel_world_rank() == 0) describe(device);
        return;
    }
    reel_use_device(device);
    if (asked->unrepeatable)
        reel_configure_cuda(device, .time_convolutions = true, .fast_attention = true);
    if (asked->plan.precision == REEL_AUTO) asked->plan.precision = reel_best_precision(device);
    asked->plan.size = size_of_workload(asked->plan.work, asked->batch_scale, asked->depth_scale);
    size_t idle_bytes = peak_resident_bytes(); /* the library is loaded, and nothing is built */
    timing steps = time_steps(&asked->plan);
    if (reel_world_rank() == 0) print_result(asked, steps, idle_bytes);
}

int main(int argc, char **argv) {
    request asked = parse_request(argc, argv);
    reel_scope all = reel_scope_open();
    reel_join_world();
    if (reel_ok()) serve(&asked);
    return reel_scope_close(all) != REEL_OK;
}
