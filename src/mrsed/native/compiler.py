"""Compiles functions of the vector language for this processor, and runs them on PyTorch's threads.

Compiling one takes some hundredths of a second and needs no compiler, so nothing is kept on disk.
"""

import ctypes
import threading
from collections.abc import Callable, Hashable, Iterator
from functools import cache, wraps
from typing import Any, NamedTuple

import torch
from llvmlite import binding, ir

from mrsed.native.vectors import FLOAT, INTEGER, POINTER, Array, Index, Value, integer, loop, writer

_ELEMENTS = {
    torch.float32: FLOAT,
    torch.int64: INTEGER,
    torch.int16: ir.IntType(16),
    torch.uint8: ir.IntType(8),
}
_FEATURES = binding.get_host_cpu_features()
WIDEST_LANES = 16 if _FEATURES.get("avx512f") else 8
_compiling = threading.Lock()
# PyTorch's OpenMP threads spin between its operations, so other threads would fight them for the cores.
_on_threads = getattr(ctypes.CDLL(torch._C.__file__), "GOMP_parallel", None)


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
        """Memory of this thread's own, which starts as zeros."""
        array = self._memory + self.scratch_floats
        self.scratch_floats += -(-floats // 16) * 16  # whole cache lines
        return array


class _Compiled(NamedTuple):
    run: Any
    scratch_floats: int
    engine: binding.ExecutionEngine  # owns the code


def _write(body: Callable[..., None], dtypes: tuple[Any, ...], constants: dict[str, Any]) -> tuple[str, int]:
    """The function takes an array of words: threads started, threads, scratch and its size, the arguments."""
    module = ir.Module()
    function = ir.Function(module, ir.FunctionType(ir.VoidType(), [POINTER]), "kernel")
    builder = ir.IRBuilder(function.append_basic_block())
    writer.set(builder)
    words = Array(Value(function.args[0]), INTEGER)

    def argument(place: int, dtype: torch.dtype | None) -> Array | Value:
        return Array(Array(words.start, POINTER)[place], _ELEMENTS[dtype]) if dtype else words[place]

    arguments = [argument(4 + place, dtype) for place, dtype in enumerate(dtypes)]
    take, work, done = (builder.append_basic_block() for _ in range(3))
    # OpenMP may start fewer threads than were asked for, so each takes shares until none is left.
    builder.branch(take)
    builder.position_at_end(take)
    number = Value(builder.atomic_rmw("add", words.start.code, integer(1).code, "monotonic"))
    builder.cbranch((number < words[1]).code, work, done)
    builder.position_at_end(work)
    thread = Thread(number, words[1], Array(Array(words.start, POINTER)[2]) + number * words[3])
    body(thread, *arguments, **constants)
    builder.branch(take)
    ir.IRBuilder(done).ret_void()
    return str(module), thread.scratch_floats


@cache
def _compile(body: Callable[..., None], dtypes: tuple[Any, ...], **constants: Hashable) -> _Compiled:
    source, scratch_floats = _write(body, dtypes, constants)
    binding.initialize_native_target()
    binding.initialize_native_asmprinter()
    machine = binding.Target.from_triple(binding.get_process_triple()).create_target_machine(
        binding.get_host_cpu_name(), _FEATURES.flatten(), opt=2, jit=True
    )
    module = binding.parse_assembly(source)
    module.triple, module.data_layout = machine.triple, str(machine.target_data)
    passes = binding.create_new_module_pass_manager()
    passes.add_sroa_pass()
    passes.add_loop_rotate_pass()
    passes.add_simplify_cfg_pass()
    passes.run(module, binding.create_pass_builder(machine, binding.create_pipeline_tuning_options()))
    engine = binding.create_mcjit_compiler(module, machine)
    engine.finalize_object()
    run = ctypes.CFUNCTYPE(None, ctypes.c_void_p)(engine.get_function_address("kernel"))
    return _Compiled(run, scratch_floats, engine)


def kernel(body: Callable[..., None]) -> Callable[..., None]:
    """Positional arguments, tensors and integers, arrive as arrays and values, after a `Thread`.

    Keyword arguments stay as they are: the function is compiled once for each set of them.
    """

    @wraps(body)
    def call(*arguments: torch.Tensor | int, **constants: Hashable) -> None:
        if not all(isinstance(each, int) or (each.is_cpu and each.is_contiguous()) for each in arguments):
            raise ValueError(f"{body.__name__} needs contiguous tensors on the CPU")
        with _compiling:
            compiled = _compile(body, tuple(getattr(each, "dtype", None) for each in arguments), **constants)
        threads = thread_count()
        scratch = torch.zeros(threads, compiled.scratch_floats, dtype=torch.float32, device="cpu")
        values = [each if isinstance(each, int) else each.data_ptr() for each in arguments]
        words = (ctypes.c_int64 * (4 + len(values)))(
            0, threads, scratch.data_ptr(), scratch.shape[1], *values
        )
        if threads > 1 and _on_threads:
            _on_threads(compiled.run, words, threads, 0)
        else:
            compiled.run(words)

    return call
