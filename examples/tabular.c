/* Trains a small net on a CSV file of yours. It classifies if the label column has classes, and
 * otherwise predicts the number there. */
#include <getopt.h>
#include <reel/reel.h>
#include <stdlib.h>
#include <string.h>

enum { STEPS = 1500, BATCH = 64, WIDTH = 64, EXIT_USAGE = 2 };

static const char usage[] =
    "Usage: tabular [FLAG]... FILE\n"
    "Trains on four fifths of a CSV file's rows, and scores the model on the rest.\n\n"
    "  --y COLUMN        the label, by name or number (default -1, the last)\n"
    "  --x LIST          the features, as in \"age,4-7\" (default: all other columns)\n"
    "  --ignore LIST     columns that are not features\n"
    "  --labels classes  classify, although the labels look like numbers\n"
    "  --seed N          fixes the split, the first weights and the order (default 0)\n"
    "For a file that leaves them in doubt:\n"
    "  --missing NUMBER, --separator MARK, --decimal MARK, --header yes|no, --skip LINES,\n"
    "  --encoding NAME\n";

static _Noreturn void refuse(const char *value) {
    if (value) fprintf(stderr, "tabular: \"%s\" is no value for its flag\n", value);
    fputs(usage, stderr);
    exit(EXIT_USAGE);
}

static int64_t whole_number(const char *text) {
    size_t digits = strspn(text, "0123456789");
    if (digits == 0 || digits > 18 || text[digits]) refuse(text);
    return strtoll(text, NULL, 10);
}

static bool is_first(const char *text, const char *first, const char *second) {
    if (strcmp(text, first) != 0 && strcmp(text, second) != 0) refuse(text);
    return strcmp(text, first) == 0;
}

/* Returns the file's path. */
static const char *parse_flags(int argc, char **argv, reel_csv_options *csv, uint64_t *seed) {
    static const struct option flags[] = {{"x", 1, 0, 'x'},
                                          {"y", 1, 0, 'y'},
                                          {"ignore", 1, 0, 'i'},
                                          {"labels", 1, 0, 'l'},
                                          {"seed", 1, 0, 'r'},
                                          {"missing", 1, 0, 'm'},
                                          {"decimal", 1, 0, 'd'},
                                          {"separator", 1, 0, 's'},
                                          {"header", 1, 0, 'H'},
                                          {"skip", 1, 0, 'k'},
                                          {"encoding", 1, 0, 'e'},
                                          {"help", 0, 0, 'h'},
                                          {0}};
    for (int flag; (flag = getopt_long(argc, argv, "", flags, NULL)) != -1;) switch (flag) {
        case 'x': csv->x = optarg; break;
        case 'y': csv->y = optarg; break;
        case 'i': csv->ignore = optarg; break;
        case 'm': csv->missing = optarg; break;
        case 'd': csv->decimal = optarg; break;
        case 's': csv->separator = optarg; break;
        case 'e': csv->encoding = optarg; break;
        case 'k': csv->skip = whole_number(optarg); break;
        case 'r': *seed = (uint64_t)whole_number(optarg); break;
        case 'H':
            csv->header = is_first(optarg, "yes", "no") ? REEL_HEADER_YES : REEL_HEADER_NO;
            break;
        case 'l':
            csv->labels =
                is_first(optarg, "classes", "numbers") ? REEL_LABELS_CLASSES : REEL_LABELS_NUMBERS;
            break;
        case 'h': fputs(usage, stdout); exit(EXIT_SUCCESS);
        default: refuse(NULL);
        }
    if (optind != argc - 1) refuse(NULL);
    return argv[optind];
}

static reel_batch all_of(reel_dataset rows) {
    return reel_loader_next(reel_loader_new(rows, .batch_size = reel_dataset_size(rows)));
}

/* Each column of `values`, less the mean of that of `reference` and over its deviation. */
static reel_tensor standardised(reel_tensor values, reel_tensor reference) {
    reference = reel_cast(reference, REEL_F64);
    reel_tensor deviation = reel_std(reference, REEL_AXES(0), 0, false);
    if (!isfinite(reel_item(reel_sum_all(deviation))))
        reel_fail(REEL_ERROR_FORMAT, "the table has values that are not finite");
    reel_tensor varies =
        reel_gt(reel_max(reference, REEL_AXES(0), false), reel_min(reference, REEL_AXES(0), false));
    reel_tensor centred = reel_sub(values, reel_mean(reference, REEL_AXES(0), false));
    return reel_cast(reel_div(centred, reel_where(varies, deviation, reel_scalar(1))), REEL_F32);
}

static reel_tensor as_columns(reel_tensor y) {
    return reel_reshape(y, REEL_SHAPE(reel_size(y, 0), -1));
}

static reel_module fit(reel_tensor x, reel_tensor y, int64_t classes, uint64_t seed) {
    reel_module net = reel_sequential(reel_nn_linear(reel_size(x, 1), WIDTH), reel_nn_relu(),
                                      reel_nn_linear(WIDTH, WIDTH), reel_nn_relu(),
                                      reel_nn_linear(WIDTH, classes ? classes : reel_size(y, 1)));
    reel_optim adamw = reel_adamw(reel_parameters(net), .lr = 3e-3, .weight_decay = 0.1);
    reel_cosine_lr(adamw, STEPS);
    reel_loader data =
        reel_loader_new(reel_dataset_of(x, y), .batch_size = BATCH, .shuffle = true, .seed = seed);
    reel_fit(.model = net, .loss = classes ? reel_fit_class_loss : reel_fit_mse_loss,
             .optim = adamw, .loader = data, .steps = STEPS, .progress = false);
    return net;
}

static double mean_of(reel_tensor x) { return reel_item(reel_mean_all(reel_cast(x, REEL_F64))); }

static void classify(reel_batch train, reel_batch held, reel_dataset all, uint64_t seed) {
    int64_t classes = reel_dataset_class_count(all);
    reel_module net = fit(standardised(train.x, train.x), train.y, classes, seed);
    reel_tensor guesses = reel_argmax(reel_forward(net, standardised(held.x, train.x)), 1, false);
    double accuracy = mean_of(reel_eq(guesses, held.y));
    for (int64_t label = 0; reel_ok() && label < classes; label++)
        printf("class %d: %s\n", (int)label,
               reel_printable(reel_dataset_class_name(all, label), (char[80]){""}, 80));
    if (reel_ok()) printf("validation_accuracy=%.4f\n", accuracy);
}

/* The net learns standardised labels, so its error is scaled back to their unit. */
static void regress(reel_batch train, reel_batch held, uint64_t seed) {
    reel_tensor y = reel_cast(as_columns(train.y), REEL_F64);
    reel_module net = fit(standardised(train.x, train.x), standardised(y, y), 0, seed);
    reel_tensor miss = reel_sub(reel_forward(net, standardised(held.x, train.x)),
                                standardised(as_columns(held.y), y));
    reel_tensor error = reel_mul(miss, reel_std(y, REEL_AXES(0), 0, false));
    reel_tensor baseline = reel_sub(as_columns(held.y), reel_mean(y, REEL_AXES(0), false));
    double rmse = sqrt(mean_of(reel_mul(error, error)));
    if (reel_ok())
        printf("validation_rmse=%.6g\nrmse_of_the_mean=%.6g\n", rmse,
               sqrt(mean_of(reel_mul(baseline, baseline))));
}

int main(int argc, char **argv) {
    reel_csv_options csv = {.struct_size = sizeof csv, .y = "-1"};
    uint64_t seed = 0;
    const char *path = parse_flags(argc, argv, &csv, &seed);
    reel_scope scope = reel_scope_open();
    reel_seed(seed);
    reel_dataset all = reel_dataset_csv_with(path, &csv);
    if (reel_ok() && reel_dataset_size(all) < 3)
        reel_fail(REEL_ERROR_FORMAT, "%s has too few rows to hold some out: it needs 3", path);
    reel_partition parts = reel_dataset_split(all, 0.2, seed);
    reel_batch train = all_of(parts.train), held = all_of(parts.test);
    if (!reel_ok())
        return reel_scope_close(scope) == REEL_ERROR_ARGUMENT ? EXIT_USAGE : EXIT_FAILURE;
    printf("features=%d training_rows=%ld validation_rows=%ld\n", (int)reel_size(train.x, 1),
           (long)train.size, (long)held.size);
    if (reel_dataset_class_count(all) > 0)
        classify(train, held, all, seed);
    else {
        if (reel_dtype_of(train.y) == REEL_I64)
            fputs("Predicting the labels as numbers. To classify, add --labels classes.\n", stderr);
        regress(train, held, seed);
    }
    return reel_scope_close(scope) != REEL_OK;
}
