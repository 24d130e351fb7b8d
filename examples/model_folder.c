#include "model_folder.h"

#include "json_object.h"
#include "whole_file.h"

#include <errno.h>
#include <stdlib.h>
#include <string.h>
#include <sys/stat.h>
#include <unistd.h>

const char *path_inside(const char *folder, const char *name, char *path) {
    if (snprintf(path, PATH_MAX, "%s/%s", folder, name) >= PATH_MAX)
        reel_fail(REEL_ERROR_IO, "the path of %s is too long", name);
    return path;
}

void write_inside(const char *folder, const char *name, const void *data, size_t length) {
    const char *path = INSIDE(folder, name), *draft = INSIDE(folder, ".draft");
    if (!reel_ok()) return;
    FILE *file = fopen(draft, "wb");
    bool written = file && fwrite(data, 1, length, file) == length;
    if ((file && fclose(file) != 0) || !written || rename(draft, path) != 0) {
        reel_fail(REEL_ERROR_IO, "cannot write %s: %s", path, strerror(errno));
        unlink(draft);
    }
}

json_t *read_settings(const char *folder) {
    int64_t length = 0;
    char *bytes = read_whole_file(INSIDE(folder, "config.json"), &length);
    json_t *settings = parse_json_object("config.json", bytes, length);
    free(bytes);
    return settings;
}

void write_settings(const char *folder, const json_t *settings) {
    char *json = json_dumps(settings, JSON_INDENT(2) | JSON_SORT_KEYS | JSON_REAL_PRECISION(15));
    if (json)
        write_inside(folder, "config.json", json, strlen(json));
    else
        reel_fail(REEL_ERROR_MEMORY, "out of memory for config.json");
    free(json);
}

void prepare_export(const char *source, const char *path) {
    struct stat from, to;
    if (!reel_ok()) return;
    if ((mkdir(path, 0777) != 0 && errno != EEXIST) || access(INSIDE(path, "."), W_OK) != 0)
        reel_fail(REEL_ERROR_IO, "cannot export to %s: %s", path, strerror(errno));
    else if (stat(source, &from) == 0 && stat(path, &to) == 0 && from.st_dev == to.st_dev &&
             from.st_ino == to.st_ino)
        reel_fail(REEL_ERROR_ARGUMENT,
                  "exporting to %s would overwrite the pretrained model: choose another folder",
                  path);
}
