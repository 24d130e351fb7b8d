/* Reel's dtypes as HDF5 types that other programs understand. */
#include "io/hdf5/internal.h"

/* HDF5 describes a float by its fields: here a sign at bit 15, the exponent, then the fraction. */
static hid_t two_byte_float(size_t exponent_bits) {
    size_t fraction_bits = 15 - exponent_bits;
    hid_t type = H5Tcopy(H5T_NATIVE_FLOAT);
    H5Tset_fields(type, 15, fraction_bits, exponent_bits, 0, fraction_bits);
    H5Tset_precision(type, 16);
    H5Tset_size(type, 2);
    H5Tset_ebias(type, ((size_t)1 << (exponent_bits - 1)) - 1);
    return type;
}

/* HDF5 has no bool. h5py reads this enumeration as one. */
static hid_t boolean(void) {
    hid_t type = H5Tenum_create(H5T_NATIVE_INT8);
    H5Tenum_insert(type, "FALSE", &(int8_t){0});
    H5Tenum_insert(type, "TRUE", &(int8_t){1});
    return type;
}

hid_t rl_hdf5_type_for(reel_dtype dtype) {
    switch (dtype) {
    case REEL_F64: return H5Tcopy(H5T_NATIVE_DOUBLE);
    case REEL_F32: return H5Tcopy(H5T_NATIVE_FLOAT);
    case REEL_F16: return two_byte_float(5);
    case REEL_BF16: return two_byte_float(8);
    case REEL_I64: return H5Tcopy(H5T_NATIVE_INT64);
    case REEL_I32: return H5Tcopy(H5T_NATIVE_INT32);
    case REEL_I8: return H5Tcopy(H5T_NATIVE_INT8);
    case REEL_U8: return H5Tcopy(H5T_NATIVE_UINT8);
    case REEL_BOOL: return boolean();
    default: break;
    }
    return H5I_INVALID_HID;
}
