#include "backend/cpu/quota.h"

#include "base/arithmetic.h"
#include "base/cgroup.h"
#include "base/system_files.h"

#include <stdbool.h>
#include <stdlib.h>

/* The number at this place of a file's first line. It is 0 for "max", or if there is none. */
static int64_t read_column(const char *group, const char *name, int column) {
    char line[RL_SYSTEM_LINE_SIZE], *rest = line;
    int64_t number = 0;
    if (!rl_read_field(group, name, "", line)) return 0;
    for (int i = 0; i <= column; i++) number = strtoll(rest, &rest, 10);
    return number;
}

static void apply_group(const char *group, rl_cgroup_version version, void *context) {
    int *least = context;
    bool is_v2 = version == RL_CGROUP_V2;
    int64_t allowed = read_column(group, is_v2 ? "cpu.max" : "cpu.cfs_quota_us", 0);
    int64_t period =
        is_v2 ? read_column(group, "cpu.max", 1) : read_column(group, "cpu.cfs_period_us", 0);
    if (allowed > 0 && period > 0) *least = (int)RL_MIN(*least, rl_ceil_div(allowed, period));
}

int rl_cpu_quota(const char *root, int most) {
    rl_for_cgroups(root, "cpu", apply_group, &most);
    return most;
}
