import tracemalloc

import safetensors.torch
import torch

from signdata.translation import tensor_file
from signdata.translation.tensor_file import read_tensors, write_tensors


def test_the_library_reads_every_type_and_shape_as_it_was(tmp_path, monkeypatch):
    monkeypatch.setattr(tensor_file, "_PART", 5)
    tensors = {str(kind): torch.arange(7).to(kind) for kind in tensor_file._TYPES}
    grid = torch.arange(12.0).view(3, 4).requires_grad_()
    tensors |= {"turned": grid.T, "column": grid[:, 1], "one": grid[1, 1], "없음": grid[:0]}
    write_tensors(tmp_path / "file", tensors, 'a "note"\n')
    ours, note = read_tensors(tmp_path / "file", "")
    assert note == 'a "note"\n'
    for read in (ours, safetensors.torch.load_file(tmp_path / "file")):
        torch.testing.assert_close(read, tensors, rtol=0, atol=0)


def test_writing_holds_no_copy_of_the_tensors(tmp_path):
    tensors = {"large": torch.ones(1 << 22), "other": torch.ones(1 << 21)}
    tracemalloc.start()
    try:
        write_tensors(tmp_path / "file", tensors)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert peak < (tmp_path / "file").stat().st_size / 20
