"""A small language of vector code, and its compiler."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from mrsed.native.compiler import kernel

__all__ = ["kernel"]


def __getattr__(name: str) -> Any:
    """The compiler is imported on demand, so that llvmlite is not needed while the kernels are off."""
    if name != "kernel":
        raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
    from mrsed.native.compiler import kernel

    return kernel
