/* Fine-tunes a pretrained ResNet-18 on a folder of pictures, and classifies with the result.
 * Under mpirun or srun, the ranks share each batch. */
#include "model_folder.h"
#include "resnet18_folder.h"
#include "training.h"

#include <inttypes.h>

enum { GUESSES_SHOWN = 5 };

static struct {
    const char *model, *test_data, *classify, *export;
    int64_t epochs, side, workers;
    double lr, validation;
} own = {.epochs = 5, .workers = 2, .lr = 1e-3, .validation = 0.2};

static const usage example = {
    .summary = "Fine-tunes a pretrained ResNet-18 on a folder of pictures, or classifies one.",
    .data_help = "a folder with a sub-folder of JPEG and PNG files for each class",
    .data_is_optional = true,
    .batch = 32,
    .own_flags = {
        {"model", "the folder of timm/resnet18.a1_in1k, or of an export", .text = &own.model,
         .required = true},
        {"epochs", "passes over the data", .integer = &own.epochs, .least = 1},
        {"lr", "the peak learning rate", .real = &own.lr},
        {"side", "pixels that pictures are resized to; 0 for the weights' own",
         .integer = &own.side},
        {"validation", "the share of the pictures to hold out", .real = &own.validation},
        {"test-data", "a second folder to test on, instead", .text = &own.test_data},
        {"workers", "threads that read pictures", .integer = &own.workers, .least = 1},
        {"classify", "a picture to classify, after any training", .text = &own.classify},
        {"export", "a folder to write the result to, for timm", .text = &own.export},
    }};

static reel_loader loader_of(reel_dataset pictures, const flags *given, bool to_train) {
    reel_prepare_options how = resnet18_preparing(to_train ? REEL_AUGMENT_ZOOM : REEL_AUGMENT_NONE);
    return reel_loader_new(reel_dataset_prepare_images_with(pictures, own.side, &how),
                           .batch_size = given->batch, .shuffle = to_train, .seed = given->seed,
                           .prefetch = (int)own.workers, .workers = (int)own.workers);
}

/* `test` is NULL if nothing is held out. */
static reel_partition read_pictures(const flags *given) {
    reel_dataset all = reel_dataset_images(given->data);
    if (reel_dataset_class_count(all) < 2)
        reel_fail(REEL_ERROR_FORMAT, "%s has one sub-folder, and so nothing to tell apart",
                  given->data);
    if (own.test_data)
        return (reel_partition){all, reel_dataset_images(own.test_data, .classes_of = all)};
    if (own.validation == 0) return (reel_partition){all, NULL};
    reel_partition parts = reel_dataset_split(all, own.validation, given->seed);
    if (reel_dataset_size(parts.train) == 0 || reel_dataset_size(parts.test) == 0)
        reel_fail(REEL_ERROR_ARGUMENT, "%s has too few pictures to hold out %g: try --validation 0",
                  given->data, own.validation);
    return parts;
}

typedef struct classifier {
    const flags *given;
    reel_partition pictures;
    reel_module net;
} classifier;

/* FNV-1a, of the names and their terminators. */
static int64_t hash_of_classes(reel_dataset pictures) {
    uint32_t hash = 2166136261U;
    for (int64_t label = 0; label < reel_dataset_class_count(pictures); label++) {
        const char *at = reel_dataset_class_name(pictures, label);
        do hash = (hash ^ (unsigned char)*at) * 16777619U;
        while (*at++);
    }
    return hash;
}

/* What a run must keep to resume. Another seed would test on pictures that it has trained on. */
static void list_recipe(void *context, reel_visitor *visitor) {
    const classifier *run = context;
    reel_visit_constant(visitor, "batch", run->given->batch);
    reel_visit_constant(visitor, "seed", run->given->seed);
    reel_visit_constant(visitor, "epochs", own.epochs);
    reel_visit_constant(visitor, "side", own.side);
    reel_visit_constant(visitor, "class_names_hash", hash_of_classes(run->pictures.train));
}

static void classify(const classifier *run, const resnet18_folder *weights, reel_tensor picture) {
    reel_eval(run->net);
    reel_no_grad();
    reel_prepare_options how = resnet18_preparing(REEL_AUGMENT_NONE);
    reel_tensor x = reel_unsqueeze(reel_prepare_image_with(picture, own.side, &how), 0);
    x = reel_forward(run->net, reel_to_device(x, reel_default_device()));
    int64_t count = reel_numel(x) < GUESSES_SHOWN ? reel_numel(x) : GUESSES_SHOWN;
    reel_tensor labels, chances = reel_topk(reel_softmax(x, 1), 1, count, true, &labels);
    for (int64_t i = 0; i < count && reel_ok() && reel_world_rank() == 0; i++) {
        int64_t label = (int64_t)reel_item(reel_select(labels, 1, i));
        const char *name = run->given->data ? reel_dataset_class_name(run->pictures.train, label)
                                            : resnet18_class_name(weights, label);
        printf("probability=%.4f label=%" PRId64 "%s%s\n", reel_item(reel_select(chances, 1, i)),
               label, name ? " name=" : "", reel_printable(name, (char[256]){0}, 256));
    }
}

static reel_fit_options plan(classifier *run) {
    reel_amp amp = amp_for(run->net);
    reel_optim adamw = reel_adamw(reel_parameters(run->net), .lr = own.lr);
    reel_loader data = loader_of(run->pictures.train, run->given, true);
    reel_one_cycle_lr(adamw, own.epochs * reel_loader_batches(data));
    reel_fit_options how =
        reel_fit_plan(.model = run->net, .loss = reel_fit_class_loss, .optim = adamw, .amp = amp,
                      .loader = data, .epochs = own.epochs, .validate_epochs = 0,
                      .state = reel_stateful_new(list_recipe, run));
    if (!run->pictures.test) return how;
    how.validation = loader_of(run->pictures.test, run->given, false);
    how.metrics = reel_metrics_new(.accuracy = true);
    how.monitor = "accuracy";
    return how;
}

static reel_fit_result fine_tune(classifier *run, const resnet18_folder *weights) {
    bool exports = own.export && reel_world_rank() == 0 && !run->given->dry_run;
    run->pictures = read_pictures(run->given);
    reel_seed(run->given->seed);
    run->net = resnet18_load(weights, reel_dataset_class_count(run->pictures.train));
    if (exports) prepare_export(own.model, own.export);
    reel_fit_result result = train(run->given, plan(run));
    if (!has_result(result)) return result;
    if (exports) resnet18_export(own.export, run->net, own.side, run->pictures.train);
    if (!reel_ok() || reel_world_rank() != 0) return result;
    printf("steps=%" PRId64 " train_seconds=%.3f", result.step, result.seconds);
    if (run->pictures.test) printf(" validation_accuracy=%.4f", result.last);
    putchar('\n');
    return result;
}

static void check_flags(const flags *given) {
    if (!given->data && (!own.classify || own.export || own.test_data))
        reel_fail(REEL_ERROR_ARGUMENT,
                  "without --data, which names the pictures to train on, it can only --classify");
    if (own.side && own.side < 64) reel_fail(REEL_ERROR_ARGUMENT, "--side must be at least 64");
    if (own.validation >= 1) reel_fail(REEL_ERROR_ARGUMENT, "--validation must be below 1");
    if (!reel_ok()) flags_refuse(given->program);
}

int main(int argc, char **argv) {
    flags given = flags_parse(argc, argv, &example);
    check_flags(&given);
    reel_scope all = reel_scope_open();
    begin_run(&given);
    /* It is read first, so that a wrong name is found before training and not after. */
    reel_tensor picture = own.classify ? reel_read_image(own.classify) : NULL;
    resnet18_folder weights = resnet18_open(own.model);
    if (!own.side) own.side = weights.side;
    classifier run = {.given = &given};
    reel_fit_result result = {REEL_FIT_FINISHED};
    if (given.data)
        result = fine_tune(&run, &weights);
    else
        run.net = resnet18_load(&weights, 0);
    if (picture && has_result(result)) classify(&run, &weights, picture);
    resnet18_close(&weights);
    return end_run(all, reel_fit_exit_status(result));
}
