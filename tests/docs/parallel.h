/* What the fragments of docs/parallel.md assume. */
#include <reel/reel.h>

extern reel_module net;
extern reel_optim adamw;
extern reel_amp amp;
extern reel_tensor loss;
extern reel_batch batch;
extern reel_loader test;
extern reel_dataset test_set;
extern int argc, colour;
extern char **argv;
double count_correct(reel_batch of);

/* In place of mpi.h, so that the page is compiled where there is no MPI. */
typedef int MPI_Comm;
enum { MPI_COMM_WORLD, MPI_THREAD_FUNNELED };
int MPI_Init_thread(int *count, char ***arguments, int required, int *provided);
int MPI_Comm_split(MPI_Comm whole, int part, int key, MPI_Comm *result);
int MPI_Finalize(void);
