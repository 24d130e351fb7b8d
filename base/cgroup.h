/* The control groups by which Linux limits this process. */
#ifndef RL_BASE_CGROUP_H
#define RL_BASE_CGROUP_H

typedef enum rl_cgroup_version { RL_CGROUP_V1, RL_CGROUP_V2 } rl_cgroup_version;
typedef void (*rl_cgroup_visitor)(const char *folder, rl_cgroup_version version, void *context);

/* Visits the process's group for a controller such as "cpu", and all above it: Slurm limits a job
 * some levels above its tasks. A folder may be absent, as a container sees its group as the top.
 * `root` is the folder that holds proc/ and sys/: "" but in tests. */
void rl_for_cgroups(const char *root, const char *controller, rl_cgroup_visitor visit,
                    void *context);

#endif
