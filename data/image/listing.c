#include "data/image/listing.h"

#include "base/log.h"
#include "io/file.h"
#include "io/paths.h"
#include "io/printable.h"

#include <dirent.h>
#include <errno.h>
#include <search.h>
#include <string.h>
#include <sys/stat.h>

typedef struct walk {
    rl_image_listing found;
    const char *top;
    void *visited; /* a search tree of the folders in this class, by their `struct stat` */
    int left_out;  /* files that the user would expect to be samples */
    char first_left_out[1024];
} walk;

static bool is_readable_picture(const char *name) {
    return rl_has_extension(name, ".jpg .jpeg .jfif .png");
}

static bool is_other_picture(const char *name) {
    return rl_has_extension(name, ".avif .bmp .gif .heic .pgm .ppm .tif .tiff .webp");
}

/* Leaves out "." and "..", hidden files, and what macOS adds to an archive. */
static int is_visible(const struct dirent *entry) {
    return entry->d_name[0] != '.' && strcmp(entry->d_name, "__MACOSX") != 0;
}

static int by_name(const struct dirent **a, const struct dirent **b) {
    return strcmp((*a)->d_name, (*b)->d_name);
}

/* By folder, and then by name. */
static int by_path(const void *first, const void *second) {
    const char *a = ((const rl_listed_image *)first)->path;
    const char *b = ((const rl_listed_image *)second)->path;
    ptrdiff_t a_folder = strrchr(a, '/') - a, b_folder = strrchr(b, '/') - b;
    int order = memcmp(a, b, (size_t)RL_MIN(a_folder, b_folder));
    if (order) return order;
    return a_folder != b_folder ? (int)(a_folder - b_folder) : strcmp(a, b);
}

static int by_identity(const void *first, const void *second) {
    const struct stat *a = first, *b = second;
    if (a->st_dev != b->st_dev) return a->st_dev < b->st_dev ? -1 : 1;
    return (a->st_ino > b->st_ino) - (a->st_ino < b->st_ino);
}

/* Links can lead to a folder many times, or in a circle. */
static bool is_first_visit(walk *self, const char *folder) {
    struct stat *info = rl_calloc(1, sizeof *info);
    struct stat **known = NULL;
    if (info && rl_check_io(stat(folder, info) ? errno : 0, "open", RL_PRINTABLE_PATH(folder))) {
        known = tsearch(info, &self->visited, by_identity);
        if (!known) reel_fail(REEL_ERROR_MEMORY, "out of host memory to list %s", self->top);
    }
    if (known && *known == info) return true;
    free(info);
    return false;
}

/* A broken link counts as a file. If its name is a picture's, reading it will say what is wrong. */
static bool is_folder(const struct dirent *entry, const char *path) {
    struct stat info;
    if (entry->d_type != DT_LNK && entry->d_type != DT_UNKNOWN) return entry->d_type == DT_DIR;
    return stat(path, &info) == 0 && S_ISDIR(info.st_mode);
}

typedef void (*visitor)(walk *self, const char *path, const struct dirent *entry);

static void visit_entries(walk *self, const char *folder, visitor visit) {
    struct dirent **entries = NULL;
    int count = scandir(folder, &entries, is_visible, by_name);
    if (count < 0) rl_check_io(errno, "list", RL_PRINTABLE_PATH(folder));
    const char *slash = folder[strlen(folder) - 1] == '/' ? "" : "/";
    for (int i = 0; i < count; i++) {
        char *path = reel_ok() ? rl_format("%s%s%s", folder, slash, entries[i]->d_name) : NULL;
        if (path) visit(self, path, entries[i]);
        free(path);
        free(entries[i]);
    }
    free(entries);
}

static void leave_out(walk *self, const char *path) {
    if (self->left_out++ == 0)
        reel_printable(path, self->first_left_out, sizeof self->first_left_out);
}

static void visit_in_class(walk *self, const char *path, const struct dirent *entry) {
    if (is_folder(entry, path)) {
        if (is_first_visit(self, path)) visit_entries(self, path, visit_in_class);
    } else if (is_readable_picture(entry->d_name)) {
        rl_listed_image image = {rl_format("%s", path), self->found.classes.count};
        if (!RL_PUSH(self->found.images, image)) free(image.path);
    } else if (is_other_picture(entry->d_name)) {
        leave_out(self, path);
    }
}

static void add_class(walk *self, const char *path, const char *name) {
    int first = self->found.images.count;
    visit_entries(self, path, visit_in_class);
    int count = self->found.images.count - first;
    if (!RL_REQUIRE(count > 0, REEL_ERROR_FORMAT,
                    "%s holds no .jpg, .jpeg or .png file, and each sub-folder is a class",
                    RL_PRINTABLE_PATH(path)))
        return;
    qsort(self->found.images.items + first, (size_t)count, sizeof(rl_listed_image), by_path);
    rl_names_add(&self->found.classes, name);
}

static void visit_at_top(walk *self, const char *path, const struct dirent *entry) {
    if (is_folder(entry, path)) {
        if (is_first_visit(self, self->top) && is_first_visit(self, path))
            add_class(self, path, entry->d_name);
        tdestroy(self->visited, free);
        self->visited = NULL;
    } else if (is_readable_picture(entry->d_name) || is_other_picture(entry->d_name)) {
        leave_out(self, path);
    }
}

rl_image_listing rl_list_images(const char *folder) {
    walk self = {.top = folder};
    if (!rl_check_path(folder)) return self.found;
    visit_entries(&self, folder, visit_at_top);
    if (RL_REQUIRE(self.found.classes.count > 0, REEL_ERROR_FORMAT,
                   "%s has no sub-folders: put each class's pictures in one, as in cat/1.jpg",
                   RL_PRINTABLE_PATH(folder)) &&
        self.left_out > 0)
        rl_log(REEL_LOG_WARNING,
               "left out pictures that are in no class's folder, or are not JPEG or PNG: %d, such "
               "as %s",
               self.left_out, self.first_left_out);
    return self.found;
}

void rl_image_listing_free(rl_image_listing *listing) {
    for (int i = 0; i < listing->images.count; i++) free(listing->images.items[i].path);
    rl_names_free(&listing->classes);
    free(listing->images.items);
}
