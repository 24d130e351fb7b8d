/* Runs that look after themselves. Each part also works alone, in a loop of your own. */
#ifndef REEL_TRAIN_H
#define REEL_TRAIN_H

#include <reel/train/choice.h>
#include <reel/train/fit.h>
#include <reel/train/metrics.h>
#include <reel/train/step.h>
#include <reel/train/stop.h>
#include <reel/train/telemetry.h>
#include <reel/train/watchdog.h>

#endif
