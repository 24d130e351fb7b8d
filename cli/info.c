/* reel info: the facts are gathered as JSON, which is then printed as it is or as text. */
#include "command.h"

#include <jansson.h>
#include <string.h>

static const char *as_json;

static const flag flags[] = {{"json", NULL, "print one JSON object", &as_json}, {0}};

/* A reason may quote a path, which need not be UTF-8. */
static json_t *text_or_null(const char *text) {
    return *text ? json_string(PRINTABLE(text)) : json_null();
}

static json_t *precisions_of(reel_device device) {
    static const reel_dtype formats[] = {REEL_F64, REEL_F32,     REEL_TF32, REEL_BF16,
                                         REEL_F16, REEL_F8_E4M3, REEL_I8,   REEL_I4};
    static const char *const levels[] = {"unsupported", "emulated", "hardware", "matrix units"};
    json_t *all = json_object();
    for (size_t i = 0; i < sizeof formats / sizeof *formats; i++) {
        reel_support support = reel_device_support(device, formats[i]);
        json_object_set_new(
            all, reel_precision_name(formats[i], true),
            json_pack("{ss ss}", "level", levels[support.level], "why", support.why));
    }
    return all;
}

static void ignore(void *context, reel_log_level level, const char *message) {
    (void)context, (void)level, (void)message;
}

/* A GPU that is full or taken looks fit until it is opened. That is a finding, not a failure. */
static void try_to_open(reel_device device, reel_hardware *hardware) {
    reel_set_logger(ignore, NULL);
    reel_device_name(device);
    snprintf(hardware->obstacle, sizeof hardware->obstacle, "%s", reel_error_message());
    reel_clear_error();
    reel_set_logger(log_safely, NULL);
}

static json_t *describe_device(reel_device device) {
    char name[32] = "cpu";
    reel_hardware hardware = reel_device_hardware(device);
    if (device.kind == REEL_DEVICE_CUDA) snprintf(name, sizeof name, "cuda:%d", device.index);
    if (!*hardware.obstacle) try_to_open(device, &hardware);
    bool usable = !*hardware.obstacle;
    return json_pack("{ss so so sI sI ss? ss? so}", "name", name, "model",
                     text_or_null(hardware.model), "unavailable", text_or_null(hardware.obstacle),
                     "free_bytes", (json_int_t)hardware.free_bytes, "total_bytes",
                     (json_int_t)hardware.total_bytes, "description",
                     usable ? reel_device_description(device) : NULL, "best_precision",
                     usable ? reel_precision_name(reel_best_precision(device), true) : NULL,
                     "precisions", usable ? precisions_of(device) : json_object());
}

static json_t *list_devices(void) {
    json_t *all = json_pack("[o]", describe_device(REEL_CPU));
    for (int i = 0; i < reel_gpu_count(); i++)
        json_array_append_new(all, describe_device(REEL_CUDA(i)));
    return all;
}

static json_t *list_libraries(void) {
    json_t *all = json_object();
    for (int i = 0; i < reel_library_count(); i++) {
        reel_library library = reel_library_at(i);
        json_object_set_new(all, library.name,
                            json_pack("{so so}", "version", text_or_null(library.version),
                                      "unavailable", text_or_null(library.obstacle)));
    }
    return all;
}

static json_t *list_words(const char *text) {
    json_t *all = json_array();
    for (size_t length; (length = strcspn(text, " ")) > 0; text += length + (text[length] == ' '))
        json_array_append_new(all, json_stringn(text, length));
    return all;
}

/* Null if any GPU can be used, and else the first one's reason. */
static json_t *cuda_obstacle(const json_t *devices) {
    if (json_array_size(devices) < 2)
        return text_or_null(reel_device_hardware(REEL_CUDA(0)).obstacle);
    for (size_t i = 1; i < json_array_size(devices); i++)
        if (json_is_null(json_object_get(json_array_get(devices, i), "unavailable")))
            return json_null();
    return json_incref(json_object_get(json_array_get(devices, 1), "unavailable"));
}

static json_t *gather(void) {
    json_t *devices = list_devices(), *libraries = list_libraries();
    json_t *cuda = cuda_obstacle(devices);
    json_t *mpi = json_object_get(json_object_get(libraries, "MPI"), "unavailable");
    return json_pack("{ss si so so sO so so}", "version", reel_version(), "threads", reel_threads(),
                     "instruction_sets", list_words(reel_instruction_sets()), "cuda_unavailable",
                     cuda, "mpi_unavailable", mpi, "devices", devices, "libraries", libraries);
}

static const char *text_at(const json_t *object, const char *key) {
    return json_string_value(json_object_get(object, key));
}

static double gibibytes_at(const json_t *object, const char *key) {
    return json_number_value(json_object_get(object, key)) / (1 << 30);
}

static void print_device(const json_t *device) {
    const char *model = text_at(device, "model"), *format;
    printf("\n%s: %s\n", text_at(device, "name"), model ? model : "unknown");
    if (text_at(device, "unavailable")) {
        printf("  unavailable: %s\n", text_at(device, "unavailable"));
        return;
    }
    printf("  %s\n  memory: %.1f GiB free of %.1f GiB\n  best precision: %s\n",
           text_at(device, "description"), gibibytes_at(device, "free_bytes"),
           gibibytes_at(device, "total_bytes"), text_at(device, "best_precision"));
    json_t *support;
    json_object_foreach(json_object_get(device, "precisions"), format, support)
        printf("  %-5s %-13s %s\n", format, text_at(support, "level"), text_at(support, "why"));
}

static void print_availability(const char *name, const char *obstacle) {
    printf("%s: %s%s\n", name, obstacle ? "unavailable: " : "available", obstacle ? obstacle : "");
}

/* A reason that has just been given is not repeated. */
static void print_libraries(json_t *libraries) {
    const char *name, *last = "";
    json_t *library;
    puts("\nlibraries:");
    json_object_foreach(libraries, name, library) {
        const char *why = text_at(library, "unavailable");
        if (!why)
            printf("  %-13s %s\n", name, text_at(library, "version"));
        else
            printf("  %-13s unavailable: %s\n", name, strcmp(why, last) ? why : "likewise");
        last = why ? why : "";
    }
}

static void print_facts(const json_t *facts) {
    printf("reel %s\nthreads: %d\ninstruction sets:", text_at(facts, "version"), reel_threads());
    size_t i;
    json_t *each;
    json_array_foreach(json_object_get(facts, "instruction_sets"), i, each)
        printf(" %s", json_string_value(each));
    putchar('\n');
    print_availability("CUDA", text_at(facts, "cuda_unavailable"));
    print_availability("MPI", text_at(facts, "mpi_unavailable"));
    json_array_foreach(json_object_get(facts, "devices"), i, each) print_device(each);
    print_libraries(json_object_get(facts, "libraries"));
}

static void info(char **operands) {
    (void)operands;
    json_t *facts = gather();
    if (!facts) {
        reel_fail(REEL_ERROR_MEMORY, "out of memory for the report");
    } else if (as_json) {
        json_dumpf(facts, stdout, JSON_INDENT(2) | JSON_ENSURE_ASCII);
        putchar('\n');
    } else {
        print_facts(facts);
    }
    json_decref(facts);
}

const command info_command = {
    .name = "info",
    .operands = "",
    .summary = "describe the devices and libraries that Reel finds here",
    .details =
        "Lists each device with its memory and precisions, the processor's instruction sets, the\n"
        "threads, and each library's version. If CUDA or MPI is unavailable, it says why.",
    .flags = {flags},
    .run = info,
};
