"""As much of libreel.so as the checks need. Values cross as raw bytes, in no file format."""

import ctypes as c
import os
import tempfile
import unittest
from pathlib import Path

import torch

DTYPES = [
    None,
    *(torch.float64, torch.float32, torch.float16, torch.bfloat16),
    *(torch.int64, torch.int32, torch.int8, torch.uint8, torch.bool),
]
WIDENED = {
    torch.int16: torch.int32,
    torch.uint16: torch.int32,
    torch.uint32: torch.int64,
    torch.uint64: torch.int64,
}
Pointer = c.c_void_p


class Shape(c.Structure):
    _fields_ = (("rank", c.c_int), ("dim", c.c_int64 * 8))


class WriteOptions(c.Structure):
    _fields_ = (
        ("size", c.c_size_t),
        ("dtype", c.c_int),
        ("shard_bytes", c.c_int64),
        ("compress", c.c_bool),
    )


class ReelError(Exception):
    pass


library = c.CDLL(os.environ["REEL_LIBRARY"])
library.reel_error_message.restype = c.c_char_p


def raise_error(result, *_):
    if message := library.reel_error_message().decode():
        library.reel_clear_error()
        raise ReelError(message)
    return result


def declare(name, result, *arguments):
    function = library["reel_" + name]
    function.restype, function.argtypes, function.errcheck = result, arguments, raise_error
    return function


scope_open = declare("scope_open", c.c_uint64)
scope_close = declare("scope_close", c.c_int, c.c_uint64)
from_array = declare("from_array", Pointer, Pointer, Shape, c.c_int)
copy_out = declare("copy_out", c.c_int, Pointer, Pointer, c.c_int, Pointer)
shape_of = declare("shape_of", Shape, Pointer)
dtype_of = declare("dtype_of", c.c_int, Pointer)
assign = declare("assign", c.c_int, Pointer, Pointer)
transpose = declare("transpose", Pointer, Pointer, c.c_int, c.c_int)
params_new = declare("params_new", Pointer)
params_add = declare("params_add", None, Pointer, c.c_char_p, Pointer)
archive_open = declare("archive_open", Pointer, c.c_char_p)
archive_read = declare("archive_read", Pointer, Pointer, c.c_char_p)
read_rows = declare("archive_read_rows", Pointer, Pointer, c.c_char_p, c.c_int64, c.c_int64)
write_tensors = declare("write_tensors_with", c.c_int, Pointer, c.c_char_p, Pointer)
from_dlpack = declare("from_dlpack", Pointer, Pointer)
from_dlpack_legacy = declare("from_dlpack_legacy", Pointer, Pointer)
to_dlpack = declare("to_dlpack", Pointer, Pointer)
to_dlpack_legacy = declare("to_dlpack_legacy", Pointer, Pointer)


def from_torch(tensor):
    tensor = tensor.contiguous()
    shape = Shape(tensor.ndim, tuple(tensor.shape))
    return from_array(tensor.data_ptr(), shape, DTYPES.index(tensor.dtype))


def to_torch(handle):
    shape, dtype = shape_of(handle), dtype_of(handle)
    tensor = torch.empty(shape.dim[: shape.rank], dtype=DTYPES[dtype])
    copy_out(handle, tensor.data_ptr(), dtype, None)
    return tensor


def write(path, tensors, **options):
    params = params_new()
    for name, tensor in tensors.items():
        params_add(params, name.encode(), from_torch(tensor))
    write_tensors(params, bytes(path), c.byref(WriteOptions(c.sizeof(WriteOptions), **options)))


def sample(dtype, shape=(3, 4, 5)):
    """Random bits, so that floats have subnormals and integers their whole range."""
    if dtype == torch.bool:
        return torch.rand(shape) < 0.5
    count = torch.Size(shape).numel()
    bits = torch.randint(256, (max(count, 1) * dtype.itemsize,), dtype=torch.uint8)
    if dtype == torch.uint64:
        bits[7::8] &= 0x7F
    return bits.view(dtype)[:count].reshape(shape)


def samples(dtypes):
    shapes = {"scalar": (), "empty": (0, 3), "vector": (7,), "größer": (3, 4, 5)}
    return {
        f"{dtype}.{name}": sample(dtype, shape)
        for dtype in dtypes
        for name, shape in shapes.items()
    }


class Case(unittest.TestCase):
    def setUp(self):
        torch.manual_seed(0)
        self.folder = Path(self.enterContext(tempfile.TemporaryDirectory()))
        self.addCleanup(scope_close, scope_open())

    def assert_same(self, actual, expected):
        torch.testing.assert_close(actual, expected, rtol=0, atol=0, equal_nan=True)
