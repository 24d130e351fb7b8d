"""Each side reads what the other writes, in every dtype that both have."""

import itertools
import json

import h5py
import numpy as np
import reel
import safetensors.torch
import torch

OURS = reel.DTYPES[1:]
NUMPYS = [dtype for dtype in [*OURS, *reel.WIDENED] if dtype != torch.bfloat16]
FLOAT8 = [
    *(torch.float8_e5m2, torch.float8_e4m3fn, torch.float8_e8m0fnu),
    *(torch.float8_e5m2fnuz, torch.float8_e4m3fnuz),
]


def as_numpy_holds(tensor):
    return tensor.float() if tensor.dtype == torch.bfloat16 else tensor


def arrays_of(tensors, order="C", byte_order="<"):
    arrays = {name: tensor.numpy() for name, tensor in tensors.items()}
    return {name: a.astype(a.dtype.newbyteorder(byte_order), order) for name, a in arrays.items()}


class Files(reel.Case):
    def assert_reel_reads(self, path, tensors):
        archive = reel.archive_open(bytes(path))
        for name, tensor in tensors.items():
            with self.subTest(file=path.name, name=name):
                wider = torch.float32 if tensor.dtype in FLOAT8 else reel.WIDENED.get(tensor.dtype)
                expected = tensor.to(wider or tensor.dtype)
                self.assert_same(reel.to_torch(reel.archive_read(archive, name.encode())), expected)
                if tensor.ndim > 0 and len(tensor) > 0:
                    rows = reel.read_rows(archive, name.encode(), 1, 3)
                    self.assert_same(reel.to_torch(rows), expected[1:3])

    def assert_arrays(self, arrays, tensors):
        self.assertEqual(set(arrays), set(tensors))
        for name, tensor in tensors.items():
            with self.subTest(name=name):
                self.assert_same(torch.tensor(np.asarray(arrays[name])), as_numpy_holds(tensor))

    def test_we_read_safetensors(self):
        tensors = reel.samples([*OURS, *reel.WIDENED])
        tensors |= {str(t): torch.arange(256).to(torch.uint8).view(t) for t in FLOAT8}
        safetensors.torch.save_file(tensors, self.folder / "a.safetensors", {"by": "them"})
        self.assert_reel_reads(self.folder / "a.safetensors", tensors)

    def test_safetensors_reads_ours(self):
        tensors, path = reel.samples(OURS), self.folder / "a.safetensors"
        reel.write(path, tensors)
        self.assert_same(safetensors.torch.load_file(path), tensors)
        self.assertEqual(safetensors.safe_open(path, "pt").metadata(), {"format": "pt"})

    def test_safetensors_reads_our_shards(self):
        tensors = reel.samples(OURS)
        reel.write(self.folder / "model.safetensors", tensors, shard_bytes=500)
        index = json.loads((self.folder / "model.safetensors.index.json").read_text())
        self.assertEqual(index["metadata"]["total_size"], sum(t.nbytes for t in tensors.values()))
        self.assertGreater(len(set(index["weight_map"].values())), 2)
        found = {
            name: safetensors.torch.load_file(self.folder / shard)[name]
            for name, shard in index["weight_map"].items()
        }
        self.assert_same(found, tensors)

    def test_we_read_numpy(self):
        tensors = reel.samples(NUMPYS)
        versions = itertools.cycle([(1, 0), (2, 0), (3, 0)])
        for order, byte_order in itertools.product("CF", "<>"):
            arrays = arrays_of(tensors, order, byte_order)
            for save in np.savez, np.savez_compressed:
                save(self.folder / "a.npz", **arrays)
                self.assert_reel_reads(self.folder / "a.npz", tensors)
            for name, array in arrays.items():
                with (self.folder / f"{name}.npy").open("wb") as file:
                    np.lib.format.write_array(file, array, next(versions))
                self.assert_reel_reads(self.folder / f"{name}.npy", {"value": tensors[name]})

    def test_numpy_reads_ours(self):
        tensors = reel.samples(OURS)
        for compress, chosen in itertools.product([False, True], [tensors, {}]):
            reel.write(self.folder / "a.npz", chosen, compress=compress)
            with np.load(self.folder / "a.npz") as arrays:
                self.assert_arrays(arrays, chosen)
        for name, tensor in tensors.items():
            reel.write(self.folder / f"{name}.npy", {name: tensor})
        self.assert_arrays({n: np.load(self.folder / f"{n}.npy") for n in tensors}, tensors)

    def test_zip64_goes_both_ways(self):
        tensors = {str(i): torch.tensor(i) for i in range(2**16 + 1)}
        last = dict([tensors.copy().popitem()])
        np.savez(self.folder / "theirs.npz", **arrays_of(tensors))
        self.assert_reel_reads(self.folder / "theirs.npz", last)
        reel.write(self.folder / "ours.npz", tensors)
        with np.load(self.folder / "ours.npz") as arrays:
            self.assertEqual(len(arrays), len(tensors))
            self.assert_arrays({name: arrays[name] for name in last}, last)

    def test_we_read_h5py(self):
        tensors = reel.samples(NUMPYS)
        for byte_order, compression in itertools.product("<>", [None, "gzip"]):
            path = self.folder / f"{ord(byte_order)}-{compression}.h5"
            with h5py.File(path, "w") as file:
                for name, array in arrays_of(tensors, "C", byte_order).items():
                    filter_name = compression if array.ndim else None
                    file.create_dataset(name, data=array, compression=filter_name)
            self.assert_reel_reads(path, tensors)

    def test_h5py_reads_ours(self):
        tensors = reel.samples(OURS)
        reel.write(self.folder / "a.h5", tensors)
        with h5py.File(self.folder / "a.h5") as file:
            self.assert_arrays({name: file[name][()] for name in file}, tensors)
