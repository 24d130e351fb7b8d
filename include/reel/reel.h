/* All of Reel. */
#ifndef REEL_REEL_H
#define REEL_REEL_H

#include <reel/amp.h>
#include <reel/amp/doctor.h>
#include <reel/anomaly.h>
#include <reel/autograd.h>
#include <reel/checkpoint.h>
#include <reel/data.h>
#include <reel/data/csv.h>
#include <reel/data/images.h>
#include <reel/data/sources.h>
#include <reel/data/transforms.h>
#include <reel/device.h>
#include <reel/diff.h>
#include <reel/diff/models.h>
#include <reel/diff/record.h>
#include <reel/dist.h>
#include <reel/dlpack.h>
#include <reel/error.h>
#include <reel/files.h>
#include <reel/machine.h>
#include <reel/module.h>
#include <reel/nn.h>
#include <reel/ops.h>
#include <reel/optim.h>
#include <reel/params.h>
#include <reel/profile.h>
#include <reel/random.h>
#include <reel/scope.h>
#include <reel/snapshot.h>
#include <reel/state.h>
#include <reel/tensor.h>
#include <reel/train.h>
#include <reel/types.h>
#include <reel/weights.h>

#endif
