/* How ranks come to one view of a failure. They exchange only numbers on the host, since one of
 * them may have no memory for a tensor, and only after a failure, so the many rounds cost nothing.
 */
#include "train/step/stepper.h"

#include <reel/dist.h>

/* The greatest of the ranks' values, which are from 0 to `most`, by bisection. */
static int64_t greatest(int64_t own, int64_t most) {
    int64_t least = 0;
    while (least < most && reel_ok()) {
        int64_t middle = (least + most + 1) / 2;
        if (reel_any_rank(own >= middle))
            least = middle;
        else
            most = middle - 1;
    }
    return least;
}

/* A claim is the remedy and then the rank, counted from the last so that the first wins; 0 is none.
 */
void rl_agree_on_failure(reel_failure *failure) {
    int64_t ranks = reel_world_size(), claim = failure->remedy * ranks + ranks - failure->rank;
    bool is_cause = failure->status != REEL_ERROR_RANKS;
    int64_t winner = greatest(is_cause ? claim : 0, (REEL_REMEDY_GIVE_UP + 1) * ranks);
    if (winner == 0) return;
    bool wins = is_cause && winner == claim;
    double status = reel_sum_over_ranks(wins ? failure->status : 0);
    bool in_data = reel_any_rank(wins && failure->in_data);
    if (!reel_ok()) return;
    failure->status = (reel_status)status;
    failure->in_data = in_data;
    failure->rank = (int)(ranks - 1 - (winner - 1) % ranks);
    failure->remedy = (reel_remedy)((winner - 1) / ranks);
}

reel_remedy rl_agree_on_remedy(reel_remedy own) {
    reel_remedy gravest = (reel_remedy)greatest(own, REEL_REMEDY_GIVE_UP);
    return reel_ok() ? gravest : REEL_REMEDY_GIVE_UP;
}
