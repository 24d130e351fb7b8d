/* JPEG and PNG files, and folders of them. */
#ifndef REEL_DATA_IMAGES_H
#define REEL_DATA_IMAGES_H

#include <reel/data.h>

REEL_BEGIN_DECLS

#define REEL_IMAGE_FIELDS_                                                       \
    int64_t max_pixels; /* a larger picture is refused before it takes memory */ \
    int channels;       /* 3 for RGB or 1 for grey, whatever the file holds */   \
    bool orient         /* turn the picture upright, as its EXIF data say */
#define REEL_IMAGE_DEFAULTS_() .max_pixels = 1 << 28, .channels = 3, .orient = true,

typedef struct reel_image_options {
    size_t struct_size;
    REEL_IMAGE_FIELDS_;
} reel_image_options;

/* A JPEG or PNG, whatever its extension, as a u8 CPU tensor [C, H, W]. Alpha is dropped, and 16-bit
 * values keep their high byte. A file that is cut short or damaged is an error. */
#define reel_read_image(...) \
    REEL_CALL1_(reel_read_image_with, reel_image_options, REEL_IMAGE_DEFAULTS_, __VA_ARGS__, )
REEL_API reel_tensor reel_read_image_with(const char *path, const reel_image_options *options);
REEL_API void reel_image_defaults(reel_image_options *options, size_t size);

typedef struct reel_image_folder_options {
    size_t struct_size;
    REEL_IMAGE_FIELDS_;
    reel_dataset classes_of; /* a dataset whose class names, and their labels, this one takes */
} reel_image_folder_options;

/* The pictures below FOLDER/CLASS/, with classes numbered in the order of their names. A sample is
 * x, as reel_read_image gives it, and y, an i64. Files are listed now, and read when needed. */
#define reel_dataset_images(...)                                                           \
    REEL_CALL1_(reel_dataset_images_with, reel_image_folder_options, REEL_IMAGE_DEFAULTS_, \
                __VA_ARGS__, )
REEL_API reel_dataset reel_dataset_images_with(const char *folder,
                                               const reel_image_folder_options *options);
REEL_API void reel_image_folder_defaults(reel_image_folder_options *options, size_t size);

/* The file of a sample of that dataset. The text is valid for as long as the dataset is. */
REEL_API const char *reel_dataset_image_path(reel_dataset folder, int64_t index);

REEL_END_DECLS
#endif
