/* What Linux says of the processor and the main memory. */
#ifndef RL_MACHINE_HOST_H
#define RL_MACHINE_HOST_H

#include <reel/machine.h>

/* `root` is the folder that holds proc/ and sys/: "" but in tests. */
reel_hardware rl_examine_host(const char *root);

#endif
