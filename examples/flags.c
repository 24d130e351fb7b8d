#include "flags.h"

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>

enum { EXIT_USAGE = 2 };

enum { DEVICE = 1, PRECISION, SEED, BATCH, CHECKPOINT, SAVE_EVERY, STOP_AFTER, DATA, HELP };

static const struct option options[] = {
    {"device", required_argument, NULL, DEVICE},
    {"precision", required_argument, NULL, PRECISION},
    {"seed", required_argument, NULL, SEED},
    {"batch", required_argument, NULL, BATCH},
    {"checkpoint", required_argument, NULL, CHECKPOINT},
    {"save-every", required_argument, NULL, SAVE_EVERY},
    {"stop-after", required_argument, NULL, STOP_AFTER},
    {"data", required_argument, NULL, DATA},
    {"help", no_argument, NULL, HELP},
    {0},
};

static void print_help(const char *program, const usage *example) {
    printf("Usage: %s [FLAG]...\n%s\n\n"
           "  --device NAME      auto (the default), cpu, cuda or cuda:N\n"
           "  --precision NAME   auto (the default), fp32, bf16 or fp16\n"
           "  --seed N           fixes the first weights and the order of the data (default 0)\n"
           "  --batch N          samples in a step (default %" PRId64 ")\n"
           "  --checkpoint FILE  resume from it if it exists, and save to it on finishing\n"
           "  --save-every N     also save every N steps\n"
           "  --stop-after N     finish once the run's total is N steps, on the same schedule\n"
           "  --data PATH        %s\n"
           "                     (default %s)\n"
           "  --help             print this\n",
           program, example->summary, example->batch, example->data_help, example->data);
}

static int64_t parse_integer(const char *flag, const char *text, int64_t least) {
    char *end = NULL;
    errno = 0;
    int64_t value = strtoll(text, &end, 10);
    if (end == text || *end || errno || value < least)
        reel_fail(REEL_ERROR_ARGUMENT,
                  "%s takes a whole number from %" PRId64 " to 2^63 - 1, not \"%s\"", flag, least,
                  text);
    return value;
}

static const char *parse_path(const char *flag, const char *text) {
    if (!*text) reel_fail(REEL_ERROR_ARGUMENT, "%s takes a path, not an empty string", flag);
    return text;
}

/* Returns false, with the cause printed by getopt_long or by Reel, if the flag is wrong. */
static bool set_flag(flags *given, int option, const char *value) {
    switch (option) {
    case DEVICE: given->device = reel_parse_device(value); break;
    case PRECISION: given->precision = reel_parse_precision(value); break;
    case SEED: given->seed = parse_integer("--seed", value, 0); break;
    case BATCH: given->batch = parse_integer("--batch", value, 1); break;
    case CHECKPOINT: given->checkpoint = parse_path("--checkpoint", value); break;
    case SAVE_EVERY: given->save_every = parse_integer("--save-every", value, 1); break;
    case STOP_AFTER: given->stop_after = parse_integer("--stop-after", value, 0); break;
    case DATA: given->data = parse_path("--data", value); break;
    default: return false;
    }
    return reel_ok();
}

static _Noreturn void refuse(const char *program) {
    fprintf(stderr, "Run %s --help for the flags.\n", program);
    exit(EXIT_USAGE);
}

flags flags_parse(int argc, char **argv, const usage *example) {
    flags given = {.device = reel_best_device(),
                   .precision = REEL_AUTO,
                   .batch = example->batch,
                   .data = example->data,
                   .save_every = INT64_MAX,
                   .stop_after = INT64_MAX};
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        if (option == HELP) {
            print_help(argv[0], example);
            exit(EXIT_SUCCESS);
        }
        if (!set_flag(&given, option, optarg)) refuse(argv[0]);
    }
    if (optind < argc) reel_fail(REEL_ERROR_ARGUMENT, "\"%s\" is not a flag", argv[optind]);
    if (given.save_every != INT64_MAX && !given.checkpoint)
        reel_fail(REEL_ERROR_ARGUMENT, "--save-every needs --checkpoint, to name the file");
    if (!reel_ok()) refuse(argv[0]);
    return given;
}
