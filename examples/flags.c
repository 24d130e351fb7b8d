#include "flags.h"

#include <errno.h>
#include <getopt.h>
#include <inttypes.h>
#include <stdlib.h>

enum { EXIT_USAGE = 2, STEPS_TO_A_LINE = 50 };

enum {
    DEVICE = 1,
    PRECISION,
    SEED,
    BATCH,
    CHECKPOINT,
    SAVE_EVERY,
    STOP_AFTER,
    SAVE_MINUTES,
    TIME_BUDGET,
    WATCHDOG,
    ROLLBACKS,
    VALIDATE_EVERY,
    LOG,
    TENSORBOARD,
    LOG_EVERY,
    DRY_RUN,
    DATA,
    SHARD_OPTIMIZER,
    BF16_TRANSFER,
    TIMEOUT,
    HELP,
    OWN = 256
};

static const struct option shared_options[] = {
    {"device", required_argument, NULL, DEVICE},
    {"precision", required_argument, NULL, PRECISION},
    {"seed", required_argument, NULL, SEED},
    {"batch", required_argument, NULL, BATCH},
    {"checkpoint", required_argument, NULL, CHECKPOINT},
    {"save-every", required_argument, NULL, SAVE_EVERY},
    {"stop-after", required_argument, NULL, STOP_AFTER},
    {"save-minutes", required_argument, NULL, SAVE_MINUTES},
    {"time-budget", required_argument, NULL, TIME_BUDGET},
    {"watchdog", required_argument, NULL, WATCHDOG},
    {"rollbacks", required_argument, NULL, ROLLBACKS},
    {"validate-every", required_argument, NULL, VALIDATE_EVERY},
    {"log", required_argument, NULL, LOG},
    {"tensorboard", required_argument, NULL, TENSORBOARD},
    {"log-every", required_argument, NULL, LOG_EVERY},
    {"dry-run", no_argument, NULL, DRY_RUN},
    {"data", required_argument, NULL, DATA},
    {"shard-optimizer", no_argument, NULL, SHARD_OPTIMIZER},
    {"bf16-transfer", no_argument, NULL, BF16_TRANSFER},
    {"timeout", required_argument, NULL, TIMEOUT},
    {"help", no_argument, NULL, HELP},
};

enum { SHARED_OPTIONS = sizeof shared_options / sizeof *shared_options };

static double default_timeout(void) {
    reel_world_options world;
    reel_world_defaults(&world, sizeof world);
    return world.timeout;
}

static void print_own_flag(const own_flag *flag) {
    int length = printf("  --%s %s", flag->name,
                        flag->integer ? "N"
                        : flag->real  ? "X"
                        : flag->text  ? "TEXT"
                                      : "");
    printf("%*s%s", 21 - length, "", flag->help);
    if (flag->integer) printf(" (default %" PRId64 ")", *flag->integer);
    if (flag->real) printf(" (default %g)", *flag->real);
    putchar('\n');
}

static void print_help(const char *program, const usage *example) {
    printf("Usage: %s [FLAG]...\n%s\n\n"
           "  --device NAME      auto (the default), cpu, cuda or cuda:N\n"
           "  --precision NAME   auto (the default), fp32, tf32, bf16, pure-bf16, fp16 or fp8\n"
           "  --seed N           fixes the first weights and the order of the data (default 0)\n"
           "  --batch N          samples in a step, over all ranks (default %" PRId64 ")\n"
           "  --checkpoint FILE  resume from it if it exists, and save to it on finishing\n"
           "  --save-every N     also save every N steps\n"
           "  --stop-after N     finish once the run's total is N steps, on the same schedule\n"
           "  --data PATH        %s\n",
           program, example->summary, example->batch, example->data_help);
    if (example->data) printf("                     (default %s)\n", example->data);
    for (const own_flag *flag = example->own_flags; flag->name; flag++) print_own_flag(flag);
    printf("  --help             print this\n\n"
           "For a long run:\n"
           "  --dry-run          only try one step, and report its memory\n"
           "  --save-minutes X   also save X minutes after the last save\n"
           "  --time-budget X    save and stop in time to take at most X seconds\n"
           "  --watchdog X       exit with status %d if a step takes more than X seconds\n"
           "  --rollbacks N      if the run diverges, go back to the checkpoint, up to N times\n"
           "  --validate-every N also validate every N steps\n"
           "  --log FILE         write JSON Lines\n"
           "  --tensorboard DIR  write event files\n"
           "  --log-every N      steps to a line of either (default %d)\n"
           "With --checkpoint, SIGTERM, SIGINT and SIGUSR1 save and stop it too. The status is\n"
           "then %d: run the same command again to go on.\n\n",
           REEL_EXIT_WATCHDOG, STEPS_TO_A_LINE, REEL_EXIT_REQUEUE);
    printf("Under mpirun or srun, the ranks train one model:\n"
           "  --shard-optimizer  each keeps only its share of the optimizer's state\n"
           "  --bf16-transfer    gradients travel in bf16\n"
           "  --timeout X        seconds that one may wait for the others (default %g)\n",
           default_timeout());
}

static int64_t parse_integer(const char *flag, const char *text, int64_t least, int bits) {
    char *end = NULL;
    errno = 0;
    int64_t value = strtoll(text, &end, 10);
    if (end == text || *end || errno || value < least || value >> bits)
        reel_fail(REEL_ERROR_ARGUMENT,
                  "%s takes a whole number from %" PRId64 " to 2^%d - 1, not \"%s\"", flag, least,
                  bits, text);
    return value;
}

static const char *parse_path(const char *flag, const char *text) {
    if (!*text) reel_fail(REEL_ERROR_ARGUMENT, "%s takes a path, not an empty string", flag);
    return text;
}

static double parse_real(const char *flag, const char *text) {
    char *end = NULL;
    double value = strtod(text, &end);
    if (end == text || *end || !(value >= 0 && isfinite(value)))
        reel_fail(REEL_ERROR_ARGUMENT, "%s takes a finite number that is not negative, not \"%s\"",
                  flag, text);
    return value;
}

static double parse_time(const char *flag, const char *text) {
    double time = parse_real(flag, text);
    if (time == 0) reel_fail(REEL_ERROR_ARGUMENT, "%s must be above 0", flag);
    return time;
}

static bool set_own_flag(const own_flag *flag, const char *value) {
    char name[64];
    snprintf(name, sizeof name, "--%s", flag->name);
    if (flag->integer) *flag->integer = parse_integer(name, value, flag->least, 31);
    if (flag->real) *flag->real = parse_real(name, value);
    if (flag->text && !*value) reel_fail(REEL_ERROR_ARGUMENT, "%s must not be empty", name);
    if (flag->text) *flag->text = value;
    if (flag->on) *flag->on = true;
    return reel_ok();
}

/* Returns false, with the cause printed by getopt_long or by Reel, if the flag is wrong. */
static bool set_flag(flags *given, int option, const char *value) {
    switch (option) {
    case DEVICE: given->device = value; break;
    case PRECISION:
        given->precision = value;
        reel_parse_precision(value, &given->master_weights);
        break;
    case SEED: given->seed = parse_integer("--seed", value, 0, 63); break;
    case BATCH: given->batch = parse_integer("--batch", value, 1, 63); break;
    case CHECKPOINT: given->checkpoint = parse_path("--checkpoint", value); break;
    case SAVE_EVERY: given->save_every = parse_integer("--save-every", value, 1, 63); break;
    case STOP_AFTER: given->stop_after = parse_integer("--stop-after", value, 0, 63); break;
    case SAVE_MINUTES: given->save_minutes = parse_time("--save-minutes", value); break;
    case TIME_BUDGET: given->time_budget = parse_time("--time-budget", value); break;
    case WATCHDOG: given->watchdog = parse_time("--watchdog", value); break;
    case ROLLBACKS: given->rollbacks = parse_integer("--rollbacks", value, 0, 5); break;
    case VALIDATE_EVERY:
        given->validate_every = parse_integer("--validate-every", value, 1, 63);
        break;
    case LOG: given->log = parse_path("--log", value); break;
    case TENSORBOARD: given->tensorboard = parse_path("--tensorboard", value); break;
    case LOG_EVERY: given->log_every = parse_integer("--log-every", value, 1, 63); break;
    case DRY_RUN: given->dry_run = true; break;
    case DATA: given->data = parse_path("--data", value); break;
    case SHARD_OPTIMIZER: given->shard_optimizer = true; break;
    case BF16_TRANSFER: given->bf16_transfer = true; break;
    case TIMEOUT: given->timeout = parse_time("--timeout", value); break;
    default: return false;
    }
    return reel_ok();
}

static void list_options(const usage *example, struct option *options) {
    for (int i = 0; i < SHARED_OPTIONS; i++) *options++ = shared_options[i];
    for (int i = 0; example->own_flags[i].name; i++)
        *options++ = (struct option){example->own_flags[i].name,
                                     example->own_flags[i].on ? no_argument : required_argument,
                                     NULL, OWN + i};
}

_Noreturn void flags_refuse(const char *program) {
    fprintf(stderr, "Run %s --help for the flags.\n", program);
    exit(EXIT_USAGE);
}

static void check_need_of_checkpoint(const flags *given) {
    const char *flag = given->save_every         ? "--save-every"
                       : given->save_minutes > 0 ? "--save-minutes"
                       : given->time_budget > 0  ? "--time-budget"
                       : given->rollbacks        ? "--rollbacks"
                                                 : NULL;
    if (flag && !given->checkpoint)
        reel_fail(REEL_ERROR_ARGUMENT, "%s needs --checkpoint, to name the file", flag);
}

flags flags_parse(int argc, char **argv, const usage *example) {
    flags given = {.program = argv[0],
                   .device = "auto",
                   .precision = "auto",
                   .master_weights = true,
                   .batch = example->batch,
                   .data = example->data,
                   .log_every = STEPS_TO_A_LINE,
                   .stop_after = REEL_ENDLESS,
                   .timeout = default_timeout()};
    struct option options[SHARED_OPTIONS + MOST_OWN_FLAGS] = {0};
    list_options(example, options);
    for (int option; (option = getopt_long(argc, argv, "", options, NULL)) != -1;) {
        if (option == HELP) {
            print_help(argv[0], example);
            exit(EXIT_SUCCESS);
        }
        bool valid = option >= OWN ? set_own_flag(&example->own_flags[option - OWN], optarg)
                                   : set_flag(&given, option, optarg);
        if (!valid) flags_refuse(argv[0]);
    }
    if (optind < argc) reel_fail(REEL_ERROR_ARGUMENT, "\"%s\" is not a flag", argv[optind]);
    check_need_of_checkpoint(&given);
    if (!given.data && (!example->data_is_optional || given.checkpoint || given.dry_run))
        reel_fail(REEL_ERROR_ARGUMENT, "--data must name %s", example->data_help);
    for (const own_flag *flag = example->own_flags; flag->name; flag++)
        if (flag->required && !*flag->text)
            reel_fail(REEL_ERROR_ARGUMENT, "--%s must name %s", flag->name, flag->help);
    if (!reel_ok()) flags_refuse(argv[0]);
    return given;
}
