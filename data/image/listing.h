/* Finding the pictures in a folder that has a sub-folder for each class. */
#ifndef RL_DATA_IMAGE_LISTING_H
#define RL_DATA_IMAGE_LISTING_H

#include "base/heap.h"
#include "base/names.h"

typedef struct rl_listed_image {
    char *path;
    int label; /* an index into `classes` */
} rl_listed_image;

typedef struct rl_image_listing {
    rl_names classes; /* in bytewise order */
    RL_LIST(rl_listed_image) images;
} rl_image_listing;

/* The order is torchvision's, whatever the file system's. Free it whatever the outcome. */
rl_image_listing rl_list_images(const char *folder);
void rl_image_listing_free(rl_image_listing *listing);

#endif
