/* Finding out who started this process, and reaching MPI if it was a launcher. */
#ifndef RL_DIST_LAUNCHER_H
#define RL_DIST_LAUNCHER_H

#include "dist/world.h"

/* Fills world->mpi. Returns false, with no error, if the process is alone. */
bool rl_open_mpi(rl_world *world, const void *communicator);

/* How many tasks a launcher says that it started, or 1. */
long rl_launched_tasks(void);

/* Loads the MPI module but does not start MPI. Writes its version, or else why it cannot. */
bool rl_describe_mpi(char *text, size_t size);

#endif
