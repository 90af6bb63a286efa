"""CEIL's loss. With S = (1 + cos) / 2 and s_a = S_aq, a set A scores what `dpp` maximises:

    f(A) = sum over a in A of s_a / tau + logdet(S_A)

A query brings n sets, which the LM ranks from 1 to n. Their scores are scaled to [0, 1], and then

    L = sum over g = 1 ... n - 1 of the mean over i of max(0, g / n - (f(A_i) - f(A_{i+g})))
"""

import torch
from torch import Tensor

from kshot.retrievers.greedy import RIDGE


def set_scores(queries: Tensor, sets: Tensor, tau: float) -> Tensor:
    """f for unit vectors of the shapes (queries, width) and (queries, sets, members, width)."""
    queries, sets = queries.float(), sets.float()
    s = (1 + torch.einsum("qd,qnmd->qnm", queries, sets)) / 2
    S = (1 + sets @ sets.mT) / 2 + RIDGE * torch.eye(sets.shape[2], device=sets.device)
    return s.sum(dim=2) / tau + torch.logdet(S)


def margin_loss(f: Tensor) -> Tensor:
    """`f` has a line for each query, with its sets best first."""
    n = f.shape[1]
    f = f / (f.amax(dim=1, keepdim=True) - f.amin(dim=1, keepdim=True)).detach().clamp(min=1e-6)
    return torch.stack([(g / n - (f[:, :-g] - f[:, g:])).relu().mean() for g in range(1, n)]).sum()
