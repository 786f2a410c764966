"""The Riccati law's covariance, as equal blocks along the diagonal of one tensor."""

import torch
from torch import Tensor


class Covariance:
    """Blocks are counted from the last weight. The first is filled up with rows of zeros."""

    def __init__(self, variances: Tensor, block: int) -> None:
        self._block = min(block, len(variances))
        self._filler = -len(variances) % self._block
        self.blocks = torch.diag_embed(self._cut(variances))

    def variances(self) -> Tensor:
        """A copy of the diagonal."""
        return self.blocks.diagonal(dim1=1, dim2=2).flatten()[self._filler :].clone()

    def add(self, variances: Tensor) -> None:
        """Add to the diagonal."""
        self.blocks.diagonal(dim1=1, dim2=2).add_(self._cut(variances))

    def stretch(self, factors: Tensor) -> None:
        """P_ij ← f_i f_j P_ij."""
        cut = self._cut(factors)
        self.blocks.mul_(cut[:, :, None]).mul_(cut[:, None, :])

    def times(self, rows: Tensor) -> Tensor:
        """rows · P."""
        product = self._cut(rows).transpose(0, 1) @ self.blocks
        return product.transpose(0, 1).flatten(1)[:, self._filler :]

    def shrink(self, rows: Tensor) -> None:
        """P −= rowsᵀ rows, within the blocks."""
        cut = self._cut(rows).transpose(0, 1)
        self.blocks.baddbmm_(cut.mT, cut, alpha=-1.0)

    def _cut(self, values: Tensor) -> Tensor:
        return torch.nn.functional.pad(values, (self._filler, 0)).unflatten(-1, (-1, self._block))
