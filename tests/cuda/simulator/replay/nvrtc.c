/* Usage: replay_nvrtc FOLDER
 * Compiles every recorded source with the real NVRTC for sm_90. Fails if there is none. */
#include "tests/cuda/simulator/files.h"

#include <glob.h>
#include <limits.h>
#include <nvrtc.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>

enum { MAX_OPTIONS = 32 };

static void print_log(nvrtcProgram program) {
    size_t bytes = 1;
    nvrtcGetProgramLogSize(program, &bytes);
    char *log = calloc(1, bytes);
    if (log && nvrtcGetProgramLog(program, log) == NVRTC_SUCCESS) fputs(log, stdout);
    free(log);
}

/* The text is a comment that lists the options, and then the source. */
static bool compiles(const char *path, char *text) {
    char *line = strsep(&text, "\n");
    const char *options[MAX_OPTIONS] = {"-arch=sm_90"};
    int count = 1;
    strsep(&line, " ");
    for (char *word; count < MAX_OPTIONS && (word = strsep(&line, " "));)
        if (!strstr(word, "=sm_")) options[count++] = word;
    nvrtcProgram program;
    if (nvrtcCreateProgram(&program, text, path, 0, NULL, NULL) != NVRTC_SUCCESS) return false;
    size_t bytes = 0;
    bool compiled = nvrtcCompileProgram(program, count, options) == NVRTC_SUCCESS &&
                    nvrtcGetCUBINSize(program, &bytes) == NVRTC_SUCCESS && bytes > 0;
    if (!compiled) print_log(program);
    nvrtcDestroyProgram(&program);
    return compiled;
}

int main(int argc, char **argv) {
    char pattern[PATH_MAX];
    snprintf(pattern, sizeof pattern, "%s/*.cu", argc > 1 ? argv[1] : ".");
    glob_t found;
    if (glob(pattern, 0, NULL, &found) != 0) {
        printf("nothing was recorded in %s\n", pattern);
        return 1;
    }
    int failures = 0;
#pragma omp parallel for schedule(dynamic) reduction(+ : failures)
    for (size_t i = 0; i < found.gl_pathc; i++) {
        char *text = sim_read_file(found.gl_pathv[i]);
        if (!text || !compiles(found.gl_pathv[i], text)) {
            printf("failed: %s\n", found.gl_pathv[i]);
            failures++;
        }
        free(text);
    }
    printf("%zu sources, of which %d failed\n", found.gl_pathc, failures);
    globfree(&found);
    return failures > 0;
}
