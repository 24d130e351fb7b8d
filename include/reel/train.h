/* Runs that look after themselves. Each part also works alone, in a loop of your own. */
#ifndef REEL_TRAIN_H
#define REEL_TRAIN_H

#include <reel/train/step.h>

#endif
