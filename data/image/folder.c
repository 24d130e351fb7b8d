/* A dataset of the pictures in a folder. */
#include "base/options.h"
#include "data/dataset.h"
#include "data/image/listing.h"
#include "io/image/image.h"
#include "io/printable.h"

#include <inttypes.h>
#include <reel/tensor.h>
#include <string.h>

RL_DEFINE_DEFAULTS(reel_image_folder_defaults, reel_image_folder_options, REEL_IMAGE_DEFAULTS_)

typedef struct image_folder {
    rl_dataset dataset;
    reel_image_options reading;
    rl_image_listing listing;
} image_folder;

static void make_sample(rl_dataset *dataset, int64_t index, reel_sample sample) {
    const image_folder *self = (image_folder *)dataset;
    rl_listed_image image = self->listing.images.items[index];
    reel_sample_set(sample, "x", reel_read_image_with(image.path, &self->reading));
    reel_sample_set(sample, "y", reel_full(REEL_NO_DIMS, image.label, REEL_I64));
}

static void destroy(rl_dataset *self) { rl_image_listing_free(&((image_folder *)self)->listing); }

static const rl_dataset_kind folder_kind = {.make = make_sample, .destroy = destroy};

static int find_class(const rl_dataset *self, const char *name, const char *folder) {
    for (int label = 0; label < self->class_names.count; label++)
        if (strcmp(self->class_names.items[label], name) == 0) return label;
    reel_fail(REEL_ERROR_FORMAT, "%s has the class \"%s\", which is not among the %d given",
              RL_PRINTABLE_PATH(folder), RL_PRINTABLE_PATH(name), self->class_names.count);
    return -1;
}

static void take_classes(image_folder *self, const char *folder, reel_dataset other) {
    for (int64_t i = 0; i < reel_dataset_class_count(other); i++)
        rl_dataset_add_class(&self->dataset, reel_dataset_class_name(other, i));
    for (int i = 0, own = -1, label = -1; i < self->listing.images.count && reel_ok(); i++) {
        rl_listed_image *image = &self->listing.images.items[i];
        if (image->label != own) {
            own = image->label;
            label = find_class(&self->dataset, self->listing.classes.items[own], folder);
        }
        image->label = label;
    }
}

reel_dataset reel_dataset_images_with(const char *folder, const reel_image_folder_options *given) {
    RL_READ_OPTIONS(reel_image_folder_options, options, REEL_IMAGE_DEFAULTS_, given);
    reel_image_options reading = {sizeof reading, options.max_pixels, options.channels,
                                  options.orient};
    if (!rl_check_image_options(&reading)) return rl_invalid;
    image_folder *self = rl_dataset_new(&folder_kind, sizeof *self);
    if (!self) return rl_invalid;
    self->reading = reading;
    self->listing = rl_list_images(folder);
    self->dataset.size = self->listing.images.count;
    if (options.classes_of)
        take_classes(self, folder, options.classes_of);
    else
        for (int i = 0; i < self->listing.classes.count; i++)
            rl_dataset_add_class(&self->dataset, self->listing.classes.items[i]);
    return rl_handle_of(self);
}

const char *reel_dataset_image_path(reel_dataset folder, int64_t index) {
    const rl_dataset *self = rl_use(folder, &rl_dataset_class);
    if (!self ||
        !RL_REQUIRE(self->kind == &folder_kind, REEL_ERROR_ARGUMENT,
                    "only the very dataset that reel_dataset_images returned has paths") ||
        !RL_REQUIRE(index >= 0 && index < self->size, REEL_ERROR_ARGUMENT,
                    "there is no picture %" PRId64 ": the folder has %" PRId64, index, self->size))
        return "";
    return ((const image_folder *)self)->listing.images.items[index].path;
}
