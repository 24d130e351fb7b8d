/* Random arguments. Most fit one another, so that calls get past their checks; a few are wild. */
#ifndef TESTS_API_RANDOM_CALLS_ARGUMENTS_H
#define TESTS_API_RANDOM_CALLS_ARGUMENTS_H

#include "tests/api/allocations.h"

#include <reel/reel.h>

void seed_arguments(uint64_t seed);
/* Chooses the rank and the dtype that the next call's tensors prefer. */
void begin_arguments(void);

int below(int bound);
bool one_in(int count);
bool is_wild(void);
#define ONE_OF(type, ...) (((type[]){__VA_ARGS__})[below(REEL_COUNT_(type, __VA_ARGS__))])

int64_t usual_size(void);
int usual_rank(void);
reel_dtype usual_dtype(void);
reel_shape usual_shape(int rank);

bool any_flag(void);
int any_enum(void);
int any_axis(void);
int any_int(void);
int any_count(int most); /* of the caller's array, so never more than it has */
int64_t any_integer(void);
int64_t any_size(void);
double any_real(void);
reel_dtype any_dtype(void);
reel_device any_device(void);
reel_shape any_shape(void);
reel_shape any_pair(void); /* such as a convolution's strides */
reel_axes any_axes(void);
const char *any_name(void);
const char *any_path(void); /* below the working directory */
ration any_ration(void);

#define FLAG any_flag()
#define ENUM any_enum()
#define AXIS any_axis()
#define INT any_int()
#define INTEGER any_integer()
#define SIZE any_size()
#define REAL any_real()
#define DTYPE any_dtype()
#define DEVICE any_device()
#define SHAPE any_shape()
#define AXES any_axes()
#define NAME any_name()
#define PATH any_path()

#endif
