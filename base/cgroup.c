#include "base/cgroup.h"

#include "base/system_files.h"

#include <limits.h>
#include <stdbool.h>
#include <string.h>

/* `list` is such as "cpu,cpuacct". */
static bool lists(char *list, const char *controller) {
    while (list)
        if (strcmp(strsep(&list, ","), controller) == 0) return true;
    return false;
}

static void visit_upwards(const char *root, const char *mount, const char *own,
                          rl_cgroup_visitor visit, void *context) {
    char folder[PATH_MAX];
    int length = snprintf(folder, sizeof folder, "%s/sys/fs/cgroup%s%s%s", root, *mount ? "/" : "",
                          mount, own);
    if (length < 0 || length >= PATH_MAX) return;
    const char *top = folder + length - strlen(own);
    for (char *end = folder + length; end && end >= top; end = strrchr(folder, '/')) {
        *end = '\0';
        visit(folder, *mount ? RL_CGROUP_V1 : RL_CGROUP_V2, context);
    }
}

/* A line is "ID:CONTROLLERS:PATH". Version 2 has one hierarchy, and names no controller. */
void rl_for_cgroups(const char *root, const char *controller, rl_cgroup_visitor visit,
                    void *context) {
    char line[RL_SYSTEM_LINE_SIZE];
    FILE *file = rl_open_in(root, "proc/self/cgroup");
    while (file && fgets(line, sizeof line, file)) {
        line[strcspn(line, "\n")] = '\0';
        char *path = line;
        strsep(&path, ":");
        char *controllers = strsep(&path, ":");
        if (!path) continue;
        if (!*controllers)
            visit_upwards(root, "", path, visit, context);
        else if (lists(controllers, controller))
            visit_upwards(root, controller, path, visit, context);
    }
    if (file) fclose(file);
}
