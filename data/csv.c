/* A CSV file's columns as a dataset. io/csv/ does the reading. */
#include "io/csv.h"

#include "base/options.h"
#include "data/dataset.h"

static void copy_classes(reel_dataset from, rl_names *names) {
    int64_t count = reel_dataset_class_count(from);
    RL_REQUIRE(count > 0, REEL_ERROR_ARGUMENT, "the dataset in classes_of has no class names");
    for (int64_t label = 0; reel_ok() && label < count; label++)
        rl_names_add(names, reel_dataset_class_name(from, label));
}

reel_dataset reel_dataset_csv_with(const char *path, const reel_csv_options *options) {
    RL_READ_OPTIONS(reel_csv_options, chosen, REEL_NO_DEFAULTS_, options);
    if (!reel_ok()) return rl_invalid;
    if (chosen.dtype == REEL_AUTO) chosen.dtype = REEL_F32;
    reel_scope scope = reel_scope_open();
    reel_use_device(REEL_CPU);
    rl_csv_contents contents = {0};
    if (chosen.classes_of) copy_classes(chosen.classes_of, &contents.classes);
    rl_file file;
    if (rl_file_open_regular(&file, path)) rl_csv_read(&file, &chosen, &contents);
    rl_file_close(&file);
    reel_dataset dataset = reel_ok() ? reel_dataset_of(contents.x, contents.y) : rl_invalid;
    for (int i = 0; reel_ok() && i < contents.classes.count; i++)
        rl_dataset_add_class(rl_lookup(dataset, &rl_dataset_class), contents.classes.items[i]);
    rl_names_free(&contents.classes);
    reel_scope_return_object(scope, dataset);
    return reel_ok() ? dataset : rl_invalid;
}
