/* OpenMP sees the processors that a process may run on, but not how much of their time it gets. */
#ifndef RL_BACKEND_CPU_QUOTA_H
#define RL_BACKEND_CPU_QUOTA_H

/* The processors' worth of time that its control groups allow, rounded up, and at most `most`.
 * `root` is as for rl_for_cgroups. */
int rl_cpu_quota(const char *root, int most);

#endif
