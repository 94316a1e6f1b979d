"""Fits a network under which two views of one thing land nearer each other than anything else of their batch."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from itertools import chain, pairwise

import numpy as np

from logoseek.indexer.network import Layer, Network


def fit(batches: Iterator[np.ndarray], steps: int, sizes: Sequence[int], temperature: float, dropout: float) -> Network:
    """A batch is (2, things, inputs). `sizes` are the widths of the input and of each layer."""
    import torch
    from torch import nn
    from torch.nn.functional import cross_entropy, normalize

    torch.manual_seed(0)
    device, first = "cuda" if torch.cuda.is_available() else "cpu", next(batches)
    mean, size = torch.as_tensor(first, device=device).float().mean((0, 1)), first.shape[1]
    linears = [nn.Linear(*pair) for pair in pairwise(sizes)]
    norms = [nn.BatchNorm1d(width) for width in sizes[1:]]
    blocks = [module for pair in zip(linears, norms, strict=True) for module in (*pair, nn.ReLU())]
    model = nn.Sequential(nn.Dropout(dropout), *blocks[:-1]).to(device)
    optimiser = torch.optim.AdamW(model.parameters(), weight_decay=0.05)
    schedule = torch.optim.lr_scheduler.OneCycleLR(optimiser, 4e-3, total_steps=steps, pct_start=0.05)
    target = torch.arange(size, device=device)
    for step, batch in enumerate(chain([first], batches)):
        vectors = normalize(model(torch.as_tensor(batch, device=device).flatten(0, 1) - mean), dim=1)
        loss = cross_entropy(vectors[size:] @ vectors[:size].T / temperature, target)
        optimiser.zero_grad()
        loss.backward()
        optimiser.step()
        schedule.step()
        if step % (steps // 10) == 0:
            print(f"step {step}: loss {loss.item():.3f}", flush=True)

    model.eval()
    fused = [nn.utils.fuse_linear_bn_eval(linear, norm) for linear, norm in zip(linears, norms, strict=True)]
    weights = [layer.weight.detach().T.cpu().numpy().copy() for layer in fused]
    biases = [layer.bias.detach().cpu().numpy() for layer in fused]
    biases[0] = biases[0] - mean.cpu().numpy() @ weights[0]
    return Network(list(map(Layer.rounded, weights, biases)))
