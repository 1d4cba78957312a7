"""Compiles functions of the vector language for this processor, and runs them on PyTorch's threads."""

import ctypes
import math
import os
import sys
import threading
from collections.abc import Callable, Hashable, Iterator
from functools import cache, partial, wraps
from pathlib import Path
from typing import Any, NamedTuple

import llvmlite
import torch
from llvmlite import binding, ir

from mrsed.native.store import source_digest, stored
from mrsed.native.switch import kernel_mode
from mrsed.native.vectors import (
    FLOAT,
    GUARD,
    INTEGER,
    LINE,
    POINTER,
    Array,
    Index,
    Value,
    integer,
    loop,
    writer,
    zeros,
)

_ELEMENTS = {torch.float32: FLOAT, torch.int64: INTEGER, torch.uint8: ir.IntType(8)}
_FEATURES = binding.get_host_cpu_features()
_PROCESSOR = binding.get_host_cpu_name(), _FEATURES.flatten()
_TOOLS = source_digest(Path(__file__).parent), llvmlite.__version__, binding.llvm_version_info
WIDEST_LANES = 16 if _FEATURES.get("avx512f") else 8
# A kernel takes one array of words: these, then its arguments, then their lengths if it is checked.
_STARTED, _THREADS, _SCRATCH, _SCRATCH_FLOATS, _SPARE, _STRAYED, _ARGUMENTS = range(7)
_spare = ctypes.create_string_buffer(4096)  # where a checked kernel's stray reads and writes go

_compiling = threading.Lock()
# PyTorch's OpenMP threads spin between its operations, so other threads would fight them for the cores.
# Without them, as on Windows, the calling thread does every share.
_on_threads = (
    None if sys.platform == "win32" else getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)
)


def _enter_child() -> None:
    """OpenMP's threads do not survive a fork, and it would wait for them for ever."""
    global _on_threads
    _on_threads = None
    _compiling.release()


if sys.platform != "win32":
    # Holding the lock keeps a child from inheriting LLVM halfway through a compilation.
    os.register_at_fork(
        before=_compiling.acquire, after_in_parent=_compiling.release, after_in_child=_enter_child
    )


def thread_count() -> int:
    return torch.get_num_threads()


class Thread:
    """A kernel's first parameter: one of the `thread_count()` runs that share its work."""

    def __init__(self, number: Value, count: Value, memory: Array) -> None:
        self.number, self._count, self._memory = number, count, memory
        self.scratch_floats = 0

    def share(self, jobs: Index) -> Iterator[Value]:
        """Loops over this thread's jobs. The shares are fixed, so that sums are repeatable."""
        return loop((self.number + 1) * jobs // self._count, start=self.number * jobs // self._count)

    def scratch(self, floats: int) -> Array:
        """Returns memory of this thread's own, which may hold anything at first."""
        array = self._memory + self.scratch_floats
        self.scratch_floats += -(-floats // LINE) * LINE
        return array.bounded(floats) if array.bounds else array

    def zeros(self, floats: int) -> Array:
        """Returns scratch that has been cleared."""
        array = self.scratch(floats := -(-floats // LINE) * LINE)
        for place in loop(floats, LINE):
            array[place] = zeros(LINE)
        return array


class _Compiled(NamedTuple):
    run: Any
    scratch_floats: int
    engine: binding.ExecutionEngine  # owns the code


def _write_guard(module: ir.Module) -> None:
    """The guard returns an address that is within bounds. Any other is noted, and leads to spare memory."""
    function = ir.Function(module, ir.FunctionType(POINTER, [POINTER] * 5), GUARD)
    writer.set(builder := ir.IRBuilder(function.append_basic_block()))
    words, first, end, lowest, highest = function.args
    strays = builder.or_(builder.icmp_unsigned("<", first, lowest), builder.icmp_unsigned(">", end, highest))
    with builder.if_then(strays):
        Array(Value(words), INTEGER)[_STRAYED] = integer(1)
        builder.ret(Array(Value(words), POINTER)[_SPARE].code)
    builder.ret(first)


def _write(
    body: Callable[..., None], dtypes: tuple[Any, ...], checked: bool, constants: dict[str, Any]
) -> tuple[str, int]:
    """Returns the source, and the floats of scratch that each thread needs."""
    module = ir.Module()
    if checked:
        _write_guard(module)
    function = ir.Function(module, ir.FunctionType(ir.VoidType(), [POINTER]), "kernel")
    builder = ir.IRBuilder(function.append_basic_block())
    writer.set(builder)
    words, addresses = (Array(Value(function.args[0]), element) for element in (INTEGER, POINTER))

    def argument(place: int, dtype: torch.dtype | None) -> Array | Value:
        if not dtype:
            return words[place]
        array = Array(addresses[place], _ELEMENTS[dtype])
        return array.bounded(words[place + len(dtypes)]) if checked else array

    arguments = [argument(place, dtype) for place, dtype in enumerate(dtypes, _ARGUMENTS)]
    take, work, done = (builder.append_basic_block() for _ in range(3))
    # OpenMP may start fewer threads than were asked for, so each takes shares until none is left.
    builder.branch(take)
    builder.position_at_end(take)
    number = Value(builder.atomic_rmw("add", (words + _STARTED).start.code, integer(1).code, "monotonic"))
    builder.cbranch((number < words[_THREADS]).code, work, done)
    builder.position_at_end(work)
    memory = Array(addresses[_SCRATCH]) + number * words[_SCRATCH_FLOATS]
    thread = Thread(number, words[_THREADS], memory.bounded(words[_SCRATCH_FLOATS]) if checked else memory)
    body(thread, *arguments, **constants)
    builder.branch(take)
    ir.IRBuilder(done).ret_void()
    return str(module), thread.scratch_floats


def _machine(checked: bool) -> binding.TargetMachine:
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    target = binding.Target.from_triple(binding.get_process_triple())
    return target.create_target_machine(*_PROCESSOR, opt=0 if checked else 2, jit=True)


def _translate(
    body: Callable[..., None], dtypes: tuple[Any, ...], checked: bool, constants: dict[str, Any]
) -> bytes:
    """Returns the number of floats of scratch in eight bytes, followed by an object file."""
    source, scratch_floats = _write(body, dtypes, checked, constants)
    machine, module = _machine(checked), binding.parse_assembly(source)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    passes = binding.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_loop_rotate_pass()
    passes.add_simplify_cfg_pass()
    passes.run(module, binding.create_pass_builder(machine, binding.create_pipeline_tuning_options()))
    return scratch_floats.to_bytes(8) + machine.emit_object(module)


@cache
def _compile(
    body: Callable[..., None],
    source: str | None,
    dtypes: tuple[Any, ...],
    checked: bool,
    /,
    **constants: Hashable,
) -> _Compiled:
    """The machine code is stored for other processes if there is a digest of its `source`."""
    machine, translate = _machine(checked), partial(_translate, body, dtypes, checked, constants)
    work = body.__module__, body.__qualname__, source, dtypes, checked, constants
    key = repr((work, _TOOLS, machine.triple, _PROCESSOR, WIDEST_LANES))
    code = stored(key, translate) if source else translate()
    engine = binding.create_mcjit_compiler(binding.parse_assembly(""), machine)
    engine.add_object_file(binding.ObjectFileRef.from_data(code[8:]))
    engine.finalize_object()
    run = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(engine.get_function_address("kernel"))
    return _Compiled(run, int.from_bytes(code[:8]), engine)


def kernel(body: Callable[..., None]) -> Callable[..., None]:
    """Positional arguments, tensors and integers, arrive as arrays and values, after a `Thread`.

    Keyword arguments stay as they are: the function is compiled once for each set of them.
    """
    # mrsed's kernels call only code in their own folder and this one, so those two decide the machine
    # code. Other people's kernels may call anything, and are not stored.
    is_ours = str(body.__module__).startswith("mrsed.")
    source = source_digest(Path(body.__code__.co_filename).parent) if is_ours else None

    @wraps(body)
    def call(*arguments: torch.Tensor | int, **constants: Hashable) -> None:
        values, dtypes = [], list[torch.dtype | None]()
        for each in arguments:
            if not (isinstance(each, int) or (each.is_cpu and each.is_contiguous())):
                raise ValueError(f"{body.__name__} needs contiguous tensors on the CPU")
            values.append(each if isinstance(each, int) else each.data_ptr())
            dtypes.append(None if isinstance(each, int) else each.dtype)
        checked = kernel_mode() == "checked"
        with _compiling:
            compiled = _compile(body, source, tuple(dtypes), checked, **constants)
        threads = thread_count()
        scratch = torch.empty(threads, compiled.scratch_floats, dtype=torch.float32, device="cpu")
        if checked:
            scratch.numpy().fill(math.nan)  # this shows up any read of what was never written
            values += [0 if isinstance(each, int) else each.numel() for each in arguments]
        words = (ctypes.c_int64 * (_ARGUMENTS + len(values)))(
            0, threads, scratch.data_ptr(), scratch.shape[1], ctypes.addressof(_spare), 0, *values
        )
        if threads > 1 and _on_threads:
            _on_threads(compiled.run, words, threads, 0)
        else:
            compiled.run(words)
        if words[_STRAYED]:
            raise IndexError(f"{body.__name__} read or wrote outside an array")

    return call
