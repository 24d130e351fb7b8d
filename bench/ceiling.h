/* The most arithmetic that the processor's vector units can do, measured. Matrix units, such as
 * AMX, are not measured, so a program that uses them can pass this ceiling. */
#ifndef BENCH_CEILING_H
#define BENCH_CEILING_H

#include <reel/types.h>

typedef struct ceiling {
    double gflop_per_s;
    const char *instructions; /* those that reached it */
} ceiling;

/* Takes about half a second for each instruction set that the processor has. Without hardware for
 * `precision`, its ceiling is that of f32. Under REEL_CPU=avx2 it is that of AVX2. */
ceiling measure_ceiling(reel_dtype precision, int threads);

#endif
