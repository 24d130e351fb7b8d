#include "resnet18_folder.h"

#include "model_folder.h"
#include "resnet18_model.h"

#include <string.h>

resnet18_folder resnet18_open(const char *path) {
    resnet18_folder folder = {path, read_settings(path)};
    const char *architecture = "";
    int channels = 0, side = 0;
    if (json_unpack(folder.settings, "{s:s, s:{s:[ii]}}", "architecture", &architecture,
                    "pretrained_cfg", "input_size", &channels, &side) != 0 ||
        strcmp(architecture, "resnet18") != 0 || channels != 3)
        reel_fail(REEL_ERROR_FORMAT, "%s/config.json is not that of one of timm's resnet18 models",
                  path);
    folder.side = side;
    return folder;
}

void resnet18_close(resnet18_folder *folder) { json_decref(folder->settings); }

/* The weights' own shape is trusted, since the file's size bounds it. */
static int64_t stored_classes(const char *path) {
    reel_scope scope = reel_scope_open();
    int64_t classes = reel_numel(reel_archive_read(reel_archive_open(path), "fc.bias"));
    reel_scope_close(scope);
    return classes;
}

reel_module resnet18_load(const resnet18_folder *folder, int64_t new_classes) {
    reel_module model = resnet18_new(new_classes ? new_classes : stored_classes(folder->path));
    reel_load_weights(model, folder->path, .ignore = new_classes ? "fc.*" : NULL);
    return model;
}

const char *resnet18_class_name(const resnet18_folder *folder, int64_t label) {
    const json_t *names = json_object_get(folder->settings, "label_names");
    return json_string_value(json_array_get(names, (size_t)label));
}

/* The mean and the deviation are the default ones, ImageNet's. */
reel_prepare_options resnet18_preparing(reel_augment augment) {
    reel_prepare_options options;
    reel_prepare_defaults(&options, sizeof options);
    options.augment = augment;
    options.filter = REEL_FILTER_BICUBIC;
    options.crop_fraction = 0.95;
    options.min_area = 0.35; /* gentler than the 0.08 of training from scratch */
    return options;
}

/* JSON holds only valid UTF-8, which a folder's name need not be. */
static json_t *class_names(reel_dataset pictures) {
    json_t *names = json_array();
    for (int64_t label = 0; label < reel_dataset_class_count(pictures); label++) {
        char name[1024];
        reel_printable(reel_dataset_class_name(pictures, label), name, sizeof name);
        json_array_append_new(names, json_string(name));
    }
    return names;
}

void resnet18_export(const char *path, reel_module model, int64_t side, reel_dataset pictures) {
    reel_prepare_options how = resnet18_preparing(REEL_AUGMENT_NONE);
    const double *mean = how.mean.value, *std = how.std.value;
    json_t *input = json_pack("{s:[iii], s:s, s:f, s:[fff], s:[fff], s:s, s:s}", "input_size", 3,
                              (int)side, (int)side, "interpolation", "bicubic", "crop_pct",
                              how.crop_fraction, "mean", mean[0], mean[1], mean[2], "std", std[0],
                              std[1], std[2], "first_conv", "conv1", "classifier", "fc");
    json_t *settings = json_pack("{s:s, s:i, s:o, s:o}", "architecture", "resnet18", "num_classes",
                                 (int)reel_dataset_class_count(pictures), "label_names",
                                 class_names(pictures), "pretrained_cfg", input);
    reel_write_tensors(model, INSIDE(path, "model.safetensors"));
    write_settings(path, settings);
    json_decref(settings);
}
