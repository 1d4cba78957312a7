"""Features that are held in a GPU's memory."""

import numpy as np
import numpy.typing as npt
import torch
from torch import Tensor

from mrsed.features.cache import FeatureCache
from mrsed.model.device import Device

_ROWS_AT_ONCE = 64


class ResidentCache(FeatureCache):
    """Reads and checks the whole cache once. `read` then gives the same levels, already on the device."""

    def __init__(self, cache: FeatureCache, device: Device) -> None:
        vars(self).update(vars(cache))
        self._device = device
        if cache.embeddings is not None:
            self.embeddings = ResidentCache(cache.embeddings, device)
        dtype = torch.from_numpy(cache.read([])).dtype
        self._held = torch.empty(cache.shape, dtype=dtype, device=device.name)
        for start in range(0, len(cache), _ROWS_AT_ONCE):
            levels = cache.read(range(start, min(start + _ROWS_AT_ONCE, len(cache))))
            self._held[start : start + len(levels)] = torch.from_numpy(levels)

    def read(self, rows: npt.ArrayLike) -> Tensor:  # type: ignore[override]
        return self._held[self._device.tensor(np.asarray(rows, np.int64))]
