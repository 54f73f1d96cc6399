"""PyTorch's tensors as arrays. This is the suite that has PyTorch."""

import pytest
import torch

from interpreter import open_queue

GRID = torch.arange(-6, 6).reshape(3, 4)
COMPLEX = torch.complex(GRID.float(), GRID.float())


@pytest.mark.parametrize("tensor", [
    GRID, GRID.half().T, GRID[1, 2], GRID[:0], GRID > 0, GRID.to(torch.uint8)[0].expand(2, 4),
    COMPLEX.conj(), COMPLEX.conj().imag], ids=lambda tensor: f"{tensor.dtype} {tensor.stride()}")
def test_a_tensor_crosses_with_its_dtype_and_shape(daemon, tensor):
    with open_queue(daemon) as queue:
        queue.push_array(tensor)
        torch.testing.assert_close(torch.from_numpy(queue.pop_array()), tensor, rtol=0, atol=0)


@pytest.mark.parametrize("tensor", [GRID.bfloat16(), GRID.float().requires_grad_()])
def test_what_numpy_cannot_take_is_explained(daemon, tensor):
    with open_queue(daemon) as queue, pytest.raises(TypeError, match="detached.*bfloat16"):
        queue.push_array(tensor)
