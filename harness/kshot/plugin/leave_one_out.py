"""Chooses the kernel's mix and the ridge for a pool, by how well each row's answer is predicted from the other rows.

With G = (K + ridge I)^-1, the regression without row i misses that row's answer by (G (Y - mean))_i / G_ii. One
eigendecomposition of K gives G for every ridge. The default stands unless another setting's squared error is lower by
more than a standard error, so a pool with too few rows to tell keeps the default.
"""

from __future__ import annotations

from typing import TYPE_CHECKING, NamedTuple

import numpy as np
from numpy.typing import NDArray

from kshot.plugin.kernel import Mix, TextKernel
from kshot.plugin.ranking import Floats, Positions

if TYPE_CHECKING:
    from scipy.sparse import csr_array

# The first of each is the default.
_LEXICAL_SHARES = (0.2, 0.35, 0.6)  # of what the skeleton leaves; the encoder has the rest
_SKELETON_SHARES = (0.3, 0.0, 0.6)
_RIDGES = (0.1, 0.03, 0.3, 1.0, 3.0)
_LEAST_ROWS = 20
_NEAR_COPY = 0.8


class Settings(NamedTuple):
    mix: Mix
    ridge: float


def chosen(kernel: TextKernel, rows: Positions, Y: csr_array, dense: bool, masked: bool) -> Settings:
    """`rows` are those to choose on. `dense` and `masked` say whether the kernel has an encoder and skeletons."""
    mixes = [
        Mix((1 - skeleton) * lexical, (1 - skeleton) * (1 - lexical), skeleton)
        for skeleton in (_SKELETON_SHARES if masked else [0])
        for lexical in (_LEXICAL_SHARES if dense else [1])
    ]
    settings = [Settings(mix, ridge) for mix in mixes for ridge in _RIDGES]
    rows = rows[~np.tril(near_copies(kernel.among(rows, mixes[0]), Y[rows]), -1).any(axis=1)]
    learnable = Y[rows] @ (Y[rows].sum(axis=0) > 1) > 0  # an answer that no other row has can only be missed
    if learnable.sum() < _LEAST_ROWS:
        return settings[0]
    answers = _centred(Y[rows])
    errors = np.array([error[learnable] for mix in mixes for error in _errors(kernel.among(rows, mix), answers)])
    excess = errors - errors[0]
    bounds = excess.mean(axis=1) + excess.std(axis=1) / np.sqrt(learnable.sum())
    return settings[int(bounds.round(9).argmin())]


def near_copies(K: Floats, Y: csr_array) -> NDArray[np.bool_]:
    """Which pairs of rows have nearly the same input, and the same answer. Each would give the other's away."""
    answers: dict[bytes, int] = {}
    kinds = np.array([answers.setdefault(row.tobytes(), len(answers)) for row in np.split(Y.indices, Y.indptr[1:-1])])
    pairs: NDArray[np.bool_] = (K > _NEAR_COPY) & (kinds[:, None] == kinds)
    np.fill_diagonal(pairs, True)
    return pairs


def _centred(Y: csr_array) -> Floats:
    """Y - mean or, if that has more columns than rows, a square matrix whose rows have the same inner products."""
    Y = Y[:, np.unique(Y.indices)]
    if Y.shape[1] <= Y.shape[0]:
        answers: Floats = Y.toarray()
    else:
        values, vectors = np.linalg.eigh((Y @ Y.T).toarray())
        answers = vectors * np.sqrt(values.clip(0))
    answers -= answers.mean(axis=0)
    return answers


def _errors(K: Floats, answers: Floats) -> list[Floats]:
    """For each ridge, each row's squared error when that row is left out."""
    values, U = np.linalg.eigh(K)
    rotated, squares = U.T @ answers, U**2
    inverses = (1 / (values + ridge) for ridge in _RIDGES)
    return [(((U * inverse) @ rotated) ** 2).sum(axis=1) / (squares @ inverse) ** 2 for inverse in inverses]
