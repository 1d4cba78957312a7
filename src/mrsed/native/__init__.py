"""A small language of vector code, and its compiler."""

from mrsed.native.compiler import kernel

__all__ = ["kernel"]
