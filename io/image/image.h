/* Decoding a picture that is in memory. */
#ifndef RL_IO_IMAGE_IMAGE_H
#define RL_IO_IMAGE_IMAGE_H

#include "base/error.h"

#include <reel/data/images.h>
#include <reel/files.h>

/* A picture on its way from a file's bytes to pixels. */
typedef struct rl_image {
    const char *name; /* safe to print */
    const uint8_t *bytes;
    size_t size;
    int64_t max_pixels;

    reel_tensor pixels; /* u8 [H, W, C]: grey, RGB, or CMYK in which 255 is no ink */
    int orientation;    /* EXIF's, from 1 to 8; 0 if the file gives none */
} rl_image;

void rl_decode_jpeg(rl_image *image);
void rl_decode_png(rl_image *image);

/* Makes image->pixels and returns their memory. NULL, with an error, if they pass the limits or
 * if the file is shorter than `least_bytes`, the least that could encode them. */
uint8_t *rl_image_allocate(rl_image *image, int64_t height, int64_t width, int channels,
                           double least_bytes);

/* The orientation in EXIF data, which begin with a TIFF header. 0 if there is no valid one. */
int rl_exif_orientation(const uint8_t *data, size_t size);

bool rl_check_image_options(const reel_image_options *options);

#endif
