/* The two kinds of files that reel_diff_files compares. The paths are the comparison's labels. */
#ifndef RL_DIFF_COMPARE_FILES_H
#define RL_DIFF_COMPARE_FILES_H

#include "diff/compare/result.h"

void rl_diff_contents(rl_diff *diff);

#endif
