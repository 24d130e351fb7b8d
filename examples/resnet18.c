/* Fine-tunes a pretrained ResNet-18 on a folder of pictures, and classifies with the result.
 * Under mpirun or srun, the ranks share each batch. */
#include "flags.h"
#include "model_folder.h"
#include "progress.h"
#include "resnet18_folder.h"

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
                           .batch = given->batch, .shuffle = to_train, .seed = given->seed,
                           .prefetch = (int)own.workers, .workers = (int)own.workers);
}

/* `test` is NULL if nothing is held out. */
static reel_partition read_pictures(const flags *given) {
    reel_dataset all = reel_dataset_images(given->data);
    if (reel_dataset_classes(all) < 2)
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

typedef struct training {
    const flags *given;
    reel_partition pictures;
    reel_module net;
    reel_optim adamw;
    reel_amp amp;
    reel_loader loader;
    reel_checkpoint checkpoint; /* NULL without --checkpoint */
    int64_t last_step;
} training;

/* FNV-1a, of the names and their terminators. */
static int64_t hash_of_classes(reel_dataset pictures) {
    uint32_t hash = 2166136261U;
    for (int64_t label = 0; label < reel_dataset_classes(pictures); label++) {
        const char *at = reel_dataset_class_name(pictures, label);
        do hash = (hash ^ (unsigned char)*at) * 16777619U;
        while (*at++);
    }
    return hash;
}

/* What a run must keep to resume. Another seed would test on pictures that it has trained on. */
static void list_recipe(void *context, reel_visitor *visitor) {
    const training *run = context;
    reel_visit_constant(visitor, "batch", run->given->batch);
    reel_visit_constant(visitor, "seed", run->given->seed);
    reel_visit_constant(visitor, "epochs", own.epochs);
    reel_visit_constant(visitor, "side", own.side);
    reel_visit_constant(visitor, "class_names_hash", hash_of_classes(run->pictures.train));
}

static void prepare(training *run, const resnet18_folder *weights) {
    const flags *given = run->given;
    run->pictures = read_pictures(given);
    reel_seed(given->seed);
    run->net = resnet18_load(weights, reel_dataset_classes(run->pictures.train));
    run->amp = flags_amp(given, run->net);
    run->adamw = reel_adamw(reel_parameters(run->net), .lr = own.lr);
    run->loader = loader_of(run->pictures.train, given, true);

    int64_t steps = own.epochs * reel_loader_batches(run->loader);
    reel_one_cycle(run->adamw, steps);
    run->last_step = steps < given->stop_after ? steps : given->stop_after;

    reel_data_parallel(run->net, run->adamw, .shard_optimizer = given->shard_optimizer,
                       .bf16_transfer = given->bf16_transfer);
    if (!given->checkpoint) return;
    run->checkpoint = reel_checkpoint_new(given->checkpoint, .model = run->net, .optim = run->adamw,
                                          .amp = run->amp, .loader = run->loader);
    reel_checkpoint_add(run->checkpoint, "recipe", reel_stateful_new(list_recipe, run));
}

static void train_step(const training *run, progress *bar) {
    reel_scope step = reel_scope_open();
    reel_autocast(run->amp);
    reel_batch batch = reel_loader_next(run->loader);
    reel_tensor loss = reel_cross_entropy(reel_forward(run->net, batch.x), batch.y);
    reel_amp_backward(run->amp, loss, .count = batch.size);
    reel_amp_step(run->amp, run->adamw);
    progress_step(bar, loss, batch.size);
    reel_scope_close(step);
}

/* Returns whether the last save, if one was due, succeeded. */
static bool train(const training *run, double *seconds) {
    bool resumed = run->checkpoint && reel_checkpoint_resume(run->checkpoint), saved = true;
    int64_t step = reel_loader_steps(run->loader);
    if (!reel_ok()) return false;
    announce_run(run->given, run->amp, resumed, step);
    progress bar = progress_start(step, run->last_step);
    while (reel_ok() && step++ < run->last_step) {
        train_step(run, &bar);
        if (run->checkpoint && (step % run->given->save_every == 0 || step == run->last_step))
            saved = reel_checkpoint_save(run->checkpoint) == REEL_OK;
    }
    *seconds = progress_finish(&bar);
    return saved;
}

static double accuracy(const training *run) {
    reel_loader loader = loader_of(run->pictures.test, run->given, false);
    double correct = 0;
    while (reel_ok() && reel_loader_epoch(loader) == 0) {
        reel_scope step = reel_scope_open();
        reel_no_grad();
        reel_autocast(run->amp);
        reel_batch batch = reel_loader_next(loader);
        reel_tensor guesses = reel_argmax(reel_forward(run->net, batch.x), 1, false);
        correct += reel_item(reel_sum(reel_eq(guesses, batch.y), REEL_ALL_AXES, false));
        reel_scope_close(step);
    }
    return reel_sum_over_ranks(correct) / (double)reel_dataset_size(run->pictures.test);
}

static void classify(const training *run, const resnet18_folder *weights, reel_tensor picture) {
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

/* Returns whether the checkpoint, if there is one, is up to date. */
static bool fine_tune(training *run, const resnet18_folder *weights) {
    bool exports = own.export && reel_world_rank() == 0;
    prepare(run, weights);
    if (exports) prepare_export(own.model, own.export);
    double seconds = 0;
    bool saved = train(run, &seconds);
    reel_eval(run->net);
    if (exports) resnet18_export(own.export, run->net, own.side, run->pictures.train);
    double score = run->pictures.test ? accuracy(run) : 0;
    if (!reel_ok() || reel_world_rank() != 0) return saved;
    printf("steps=%" PRId64 " train_seconds=%.3f", reel_loader_steps(run->loader), seconds);
    if (run->pictures.test) printf(" validation_accuracy=%.4f", score);
    putchar('\n');
    return saved;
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
    reel_join_world(.timeout = given.timeout);
    reel_use_device(flags_device(&given));
    /* It is read first, so that a wrong name is found before training and not after. */
    reel_tensor picture = own.classify ? reel_read_image(own.classify) : NULL;
    resnet18_folder weights = resnet18_open(own.model);
    if (!own.side) own.side = weights.side;
    training run = {.given = &given};
    bool saved = !given.data || fine_tune(&run, &weights);
    if (!given.data) run.net = resnet18_load(&weights, 0);
    reel_eval(run.net);
    if (picture) classify(&run, &weights, picture);
    resnet18_close(&weights);
    return reel_scope_close(all) != REEL_OK || !saved;
}
