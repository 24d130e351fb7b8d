/* The frame of a generated kernel. The generator defines LANES and OPERANDS before this text, with
 * any of codegen.h's rl_map_access, and afterwards writes
 *
 *     RL_KERNEL(map, rl_map_args) {
 *         RL_FOR_EACH(group, args.groups) {
 *             LOCATE(group)  LOAD(...)...  DECLARE(...)...
 *             EACH_LANE { the program's steps }
 *             STORE(...)...
 *         }
 *     }
 */

#define EACH_LANE     \
    _Pragma("unroll") \
    for (int lane = 0; lane < LANES; lane++)
#define EACH_OPERAND  \
    _Pragma("unroll") \
    for (int operand = 0; operand < OPERANDS; operand++)

/* A group's values, which move in accesses of up to 16 bytes. */
#define DEFINE_PACK(name, type, bytes)                                       \
    typedef struct __align__((bytes)*LANES < 16 ? (bytes)*LANES : 16) name { \
        type at[LANES];                                                      \
    }                                                                        \
    name;

DEFINE_PACK(pack_f64, double, 8)
DEFINE_PACK(pack_f32, float, 4)
DEFINE_PACK(pack_f16, unsigned short, 2)
DEFINE_PACK(pack_bf16, unsigned short, 2)
DEFINE_PACK(pack_i64, long long, 8)
DEFINE_PACK(pack_i32, int, 4)
DEFINE_PACK(pack_i8, signed char, 1)
DEFINE_PACK(pack_u8, unsigned char, 1)
DEFINE_PACK(pack_bool, unsigned char, 1)

#ifdef SPREAD
#define STEP(operand) (SPREAD >> (operand)&1 ? 0 : 1)
#define IS_ALIGNED(name, place) 1
#else
#define RANK args.rank
#define RAGGED 1
#define STEP(operand) args.stride[operand][0]
#define IS_ALIGNED(name, place) \
    ((unsigned long long)(place) % (sizeof(name) < 16 ? sizeof(name) : 16) == 0)
#endif

/* Sets `offset` for each operand, and `count`: a row's last group may be short. */
#define LOCATE(group)                                                                         \
    long long row = RANK > 1 ? (group) / args.groups_per_row : 0;                             \
    long long column = ((group)-row * args.groups_per_row) * LANES, offset[OPERANDS];         \
    int count = RAGGED && args.dim[0] - column < LANES ? (int)(args.dim[0] - column) : LANES; \
    EACH_OPERAND offset[operand] = column * STEP(operand);                                    \
    for (int axis = 1; axis < RANK; axis++) {                                                 \
        long long outer = axis + 1 < RANK ? row / args.dim[axis] : 0;                         \
        EACH_OPERAND offset[operand] +=                                                       \
            (row - outer * args.dim[axis]) * args.stride[operand][axis];                      \
        row = outer;                                                                          \
    }

#define MOVES_WHOLE(name, place, operand) \
    (count == LANES && STEP(operand) == 1 && IS_ALIGNED(name, place))

#define LOAD(pack, type, name, operand)                                                     \
    pack name;                                                                              \
    {                                                                                       \
        const type *place = (const type *)args.data[operand] + offset[operand];             \
        if (MOVES_WHOLE(name, place, operand)) {                                            \
            name = *(const pack *)place;                                                    \
        } else if (STEP(operand) == 0) {                                                    \
            type value = *place;                                                            \
            EACH_LANE name.at[lane] = value;                                                \
        } else {                                                                            \
            EACH_LANE name.at[lane] = lane < count ? place[lane * STEP(operand)] : (type)0; \
        }                                                                                   \
    }

#define DECLARE(pack, name) pack name;

#define STORE(pack, type, name, operand)                                             \
    {                                                                                \
        type *place = (type *)args.data[operand] + offset[operand];                  \
        if (MOVES_WHOLE(name, place, operand)) {                                     \
            *(pack *)place = name;                                                   \
        } else {                                                                     \
            EACH_LANE if (lane < count) place[lane * STEP(operand)] = name.at[lane]; \
        }                                                                            \
    }

/* Out of range these saturate, and NaN gives 0, as on the CPU. */
#define TRUNCATE_TO_I32(x)                     \
    ((x) >= 2147483648.0f    ? 2147483647      \
     : (x) <= -2147483648.0f ? -2147483647 - 1 \
     : (x) == (x)            ? (int)(x)        \
                             : 0)
#define TRUNCATE_TO_I64(x)                                         \
    ((x) >= 9223372036854775808.0f    ? 9223372036854775807LL      \
     : (x) <= -9223372036854775808.0f ? -9223372036854775807LL - 1 \
     : (x) == (x)                     ? (long long)(x)             \
                                      : 0)

/* By squaring, as on the CPU. Its low bits are right for the narrower integers too. */
RL_DEVICE unsigned long long integer_power(long long base, long long exponent) {
    if (exponent < 0 && base != 1 && base != -1) return 0;
    unsigned long long result = 1, factor = (unsigned long long)base;
    for (unsigned long long rest = (unsigned long long)exponent; rest; rest >>= 1) {
        if (rest & 1) result *= factor;
        factor *= factor;
    }
    return result;
}
