"""Multi-resolution sound event detection."""

from typing import TYPE_CHECKING

__all__ = ["Detector"]

if TYPE_CHECKING:
    from mrsed.detector.detector import Detector
else:

    def __getattr__(name: str) -> type:
        """`Detector` imports PyTorch, which takes seconds, so it waits until it is asked for."""
        if name != "Detector":
            raise AttributeError(f"module 'mrsed' has no attribute {name!r}")
        from mrsed.detector.detector import Detector

        return Detector
