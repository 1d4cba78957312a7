"""When the kernels run. This module does not import the compiler."""

import os
from typing import Literal

from mrsed.errors import InputError


def kernel_mode() -> Literal["on", "off", "checked"]:
    match mode := os.environ.get("MRSED_KERNELS") or "on":
        case "on" | "off" | "checked":
            return mode
    raise InputError(f"MRSED_KERNELS is {mode!r}, but must be on, off or checked")
