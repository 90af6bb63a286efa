"""Updates G, the inverse of a symmetric matrix, when rows and their columns come or go. It takes n^2 steps for each."""

import numpy as np

from kshot.plugin.ranking import Floats, Positions, Vectors


def keeping(G: Vectors, kept: Positions) -> Vectors:
    """The inverse of the matrix that has only the rows `kept`, which are in ascending order."""
    if not len(gone := np.setdiff1d(np.arange(len(G)), kept)):
        return G
    side = G[np.ix_(kept, gone)]
    smaller: Vectors = G[kept][:, kept] - side @ np.linalg.solve(G[np.ix_(gone, gone)], side.T)
    return smaller


def extended(G: Vectors, columns: Floats) -> Vectors:
    """The inverse of the matrix that has further rows at its end. `columns` has a whole column for each of them."""
    old, total = len(G), len(columns)
    if old == total:
        return G
    B = G @ columns[:old].astype(np.float32)
    corner = np.linalg.inv(columns[old:] - columns[:old].T @ B)  # of the Schur complement
    side = np.vstack([B, -np.eye(total - old)]).astype(np.float32)
    larger: Vectors = np.dot(side @ corner.astype(np.float32), side.T)
    larger[:old, :old] += G
    return larger
