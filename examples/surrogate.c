/* A 1-D reaction-diffusion solver that learns a surrogate of its costly reaction as it runs.
 * Start it with mpirun, on any number of ranks. It goes on from surrogate.h5 if that exists. */
#include <math.h>
#include <mpi.h>
#include <reel/reel.h>

/* The surrogate: the only part that knows of Reel. All but surrogate_predict are collective. */

typedef struct surrogate {
    reel_world world;
    reel_module net;
    reel_optim adam;
    reel_checkpoint file; /* which holds the last two */
} surrogate;

/* Tanh learns best from inputs that span its bend, and targets near 1. */
static reel_tensor spread(reel_tensor u) { return reel_fma(u, reel_scalar(6), reel_scalar(-3)); }
static reel_tensor to_rate(reel_tensor y) { return reel_mul(y, reel_scalar(0.05)); }

static bool surrogate_init(surrogate *s, MPI_Comm comm, const char *path) {
    reel_scope scope = reel_scope_open();
    s->world = reel_join_world(.communicator = &comm);
    s->net = reel_sequential(reel_nn_function(spread), reel_nn_linear(1, 32), reel_nn_tanh(),
                             reel_nn_linear(32, 1), reel_nn_function(to_rate));
    reel_module_to_dtype(s->net, REEL_F64); /* the solver's arrays then need no conversion */
    s->adam = reel_adam(reel_parameters(s->net), .lr = 2e-2);
    reel_cosine_lr(s->adam, 1000, .final_factor = 0.05);
    reel_data_parallel(s->net, s->adam);
    s->file = reel_checkpoint_new(path, .model = s->net, .optim = s->adam);
    reel_checkpoint_resume(s->file);
    reel_retain(s->world);
    reel_retain(s->file);
    return reel_scope_close(scope) == REEL_OK;
}

static reel_tensor column(const double *values, int n) {
    return reel_from_array(values, REEL_SHAPE(n, 1), REEL_F64);
}

/* Learns from this rank's n cells, which may be none. A failure on one rank fails on all. */
static bool surrogate_step(surrogate *s, const double *u, const double *rate, int n) {
    reel_scope step = reel_scope_open();
    reel_tensor loss = reel_mse_loss(reel_forward(s->net, column(u, n)), column(rate, n));
    reel_backward(loss, .count = n); /* so that uneven shares weigh as they should */
    reel_optim_step(s->adam);
    if (reel_optim_steps(s->adam) % 500 == 0) reel_checkpoint_save(s->file);
    return reel_scope_close(step) == REEL_OK;
}

static bool surrogate_predict(surrogate *s, const double *u, double *rate, int n) {
    reel_scope scope = reel_scope_open();
    reel_no_grad();
    reel_to_array(reel_forward(s->net, column(u, n)), rate, REEL_SHAPE(n, 1), REEL_F64);
    return reel_scope_close(scope) == REEL_OK;
}

/* Call it before MPI_Finalize. */
static bool surrogate_free(surrogate *s) {
    bool saved = reel_checkpoint_save(s->file) == REEL_OK;
    reel_release(s->file);
    reel_release(s->world);
    return reel_ok() && saved;
}

/* The solver: u_t = u_xx + reaction(u), on a ring. */

enum { CELLS = 200, STEPS = 1000 };

/* Stands for stiff chemistry: Newton's method on r + r^3 = u (1 - u) (u - 1/2). */
static double reaction(double u) {
    double r = 0, drive = u * (1 - u) * (u - 0.5);
    for (int i = 0; i < 20; i++) r -= (r + r * r * r - drive) / (1 + 3 * r * r);
    return r;
}

/* u[0] and u[n + 1] are the halo. */
static void advance(MPI_Comm ring, double *u, const double *rate, int n) {
    int left, right;
    MPI_Cart_shift(ring, 0, 1, &left, &right);
    MPI_Sendrecv(u + 1, 1, MPI_DOUBLE, left, 0, u + n + 1, 1, MPI_DOUBLE, right, 0, ring,
                 MPI_STATUS_IGNORE);
    MPI_Sendrecv(u + n, 1, MPI_DOUBLE, right, 0, u, 1, MPI_DOUBLE, left, 0, ring,
                 MPI_STATUS_IGNORE);
    double before = u[0];
    for (int i = 1; i <= n; i++) {
        double here = u[i];
        u[i] += 0.2 * (before - 2 * here + u[i + 1]) + 0.01 * rate[i - 1];
        before = here;
    }
}

static double relative_error(MPI_Comm ring, const double *guess, const double *rate, int n) {
    double sums[2] = {0, 0};
    for (int i = 0; i < n; i++) {
        sums[0] += pow(guess[i] - rate[i], 2);
        sums[1] += pow(rate[i], 2);
    }
    MPI_Allreduce(MPI_IN_PLACE, sums, 2, MPI_DOUBLE, MPI_SUM, ring);
    return sqrt(sums[0] / sums[1]);
}

static bool solve(MPI_Comm ring, int rank, int ranks, surrogate *s) {
    int first = CELLS * rank * rank / (ranks * ranks); /* uneven on purpose */
    int n = CELLS * (rank + 1) * (rank + 1) / (ranks * ranks) - first;
    double u[CELLS + 2] = {0}, rate[CELLS] = {0}, guess[CELLS] = {0};
    for (int i = 0; i < n; i++) u[i + 1] = 0.5 + 0.5 * sin(2 * acos(-1) * (first + i) / CELLS);
    for (int step = 0; step <= STEPS; step++) {
        for (int i = 0; i < n; i++) rate[i] = reaction(u[i + 1]);
        if (step % (STEPS / 4) == 0) {
            surrogate_predict(s, u + 1, guess, n); /* the next step reports any failure */
            double error = relative_error(ring, guess, rate, n);
            if (rank == 0) printf("step %5d: relative error %.9f\n", step, error);
        }
        if (!surrogate_step(s, u + 1, rate, n)) return false;
        advance(ring, u, rate, n);
    }
    return true;
}

int main(int argc, char **argv) {
    int rank, ranks;
    MPI_Comm ring;
    MPI_Init(&argc, &argv);
    MPI_Comm_size(MPI_COMM_WORLD, &ranks);
    MPI_Cart_create(MPI_COMM_WORLD, 1, &ranks, (int[]){1}, 1, &ring);
    MPI_Comm_rank(ring, &rank);

    surrogate s;
    bool ok = surrogate_init(&s, ring, "surrogate.h5") && solve(ring, rank, ranks, &s);
    ok = surrogate_free(&s) && ok;
    MPI_Comm_free(&ring);
    MPI_Finalize();
    return !ok;
}
