import copy

import torch
from torch import nn

from research.muon import Muon


def network():
    torch.manual_seed(0)
    return nn.Sequential(nn.Conv2d(8, 16, 3), nn.Conv2d(16, 2, 1)).to(memory_format=torch.channels_last)


def step(layers, optimizer):
    torch.manual_seed(1)
    layers(torch.randn(4, 8, 8, 8) * torch.logspace(-1, 0, 8)[:, None, None]).square().mean().backward()
    optimizer.step()
    optimizer.zero_grad()


def test_a_kernel_moves_about_as_far_in_its_weak_directions_as_in_its_strong_ones():
    kernel = nn.Parameter(torch.zeros(16, 8, 3, 3))
    torch.manual_seed(0)
    kernel.grad = torch.randn(16, 8, 3, 3) * torch.logspace(-1.5, 0, 16)[:, None, None, None]
    gradient = kernel.grad.clone()
    Muon([kernel], weight_decay=0).step()
    lengths = torch.linalg.svdvals(kernel.detach().flatten(1))
    assert lengths.max() < 2 * lengths.min()
    assert (kernel * gradient).sum() < 0


def test_a_resumed_run_takes_the_same_step():
    first = network()
    optimizer = Muon(first.parameters(), weight_decay=0.05)
    step(first, optimizer)
    second = copy.deepcopy(first)
    resumed = Muon(second.parameters(), weight_decay=0.05)
    resumed.load_state_dict(copy.deepcopy(optimizer.state_dict()))
    step(first, optimizer)
    step(second, resumed)
    torch.testing.assert_close(second.state_dict(), first.state_dict())
    assert not any(map(torch.equal, first.parameters(), network().parameters()))
