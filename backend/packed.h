/* Quantized weights. Each row of a matrix is cut into blocks of 32, the last padded with zeros. A
 * block is an f16 scale and then its codes, and a weight is scale * code, which f32 holds exactly.
 *
 * int8: 32 signed bytes.
 * int4: 16 bytes, of which byte j has code j + 8 in its low half, and code (j + 16) + 8 in its
 * high.
 */
#ifndef RL_BACKEND_PACKED_H
#define RL_BACKEND_PACKED_H

enum {
    RL_PACKED_BLOCK = 32,
    RL_PACKED_HALF = RL_PACKED_BLOCK / 2,
    RL_SCALE_BYTES = 2,
    RL_INT4_BYTES = RL_SCALE_BYTES + RL_PACKED_HALF,
    RL_INT8_BYTES = RL_SCALE_BYTES + RL_PACKED_BLOCK,
    RL_INT4_ZERO = 8,
    RL_LARGEST_PACKED = 65504, /* f16's largest, so that a weight unpacks into any dtype */
    RL_FEW_ROWS = 8,           /* up to here, a product is faster with no unpacked copy */
};

#endif
