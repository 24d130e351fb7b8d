/* Comparing two files of tensors, whose paths are the comparison's labels. */
#ifndef RL_DIFF_COMPARE_CONTENTS_H
#define RL_DIFF_COMPARE_CONTENTS_H

#include "diff/compare/result.h"

void rl_diff_contents(rl_diff *diff);

#endif
