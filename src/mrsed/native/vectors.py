"""A small language of vector code. Running a function written in it writes LLVM's instructions.

Python's own loops, lists and conditions act while the code is written, so they unroll into registers.
`loop` and `where` act when it runs. `mrsed.native.compiler` compiles and calls the result.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextvars import ContextVar

from llvmlite import ir

FLOAT, INTEGER, POINTER = ir.FloatType(), ir.IntType(64), ir.PointerType()
LINE = 16  # floats in a line of the processor's cache
GUARD = "guard"  # the function that checks an address
writer: ContextVar[ir.IRBuilder] = ContextVar("writer")


def _alike(*operands: Operand) -> list[ir.Value]:
    """Numbers take the type of the other operands, and scalars are repeated to fill vectors."""
    kind = max((each.code.type for each in operands if isinstance(each, Value)), key=_lanes, default=INTEGER)
    return [each.spread(_lanes(kind)).code if isinstance(each, Value) else kind(each) for each in operands]


def _lanes(kind: ir.Type) -> int:
    return getattr(kind, "count", 1)


def _is_float(code: ir.Value) -> bool:
    return getattr(code.type, "element", code.type) == FLOAT


def _arithmetic(whole: str, real: str = "", swap: bool = False) -> Callable[[Value, Operand], Value]:
    def apply(self: Value, other: Operand) -> Value:
        left, right = _alike(other, self) if swap else _alike(self, other)
        if _is_float(left):  # "contract" allows fused multiply-adds, and no other change of rounding
            return Value(getattr(writer.get(), real)(left, right, flags=["contract"]))
        return Value(getattr(writer.get(), whole)(left, right))

    return apply


def _comparison(sign: str) -> Callable[[Value, Operand], Value]:
    def apply(self: Value, other: Operand) -> Value:
        compare = writer.get().fcmp_ordered if _is_float(self.code) else writer.get().icmp_signed
        return Value(compare(sign, *_alike(self, other)))

    return apply


class Value:
    """An integer, a float, a truth, a pointer, or a vector of such."""

    def __init__(self, code: ir.Value) -> None:
        self.code = code

    __add__ = __radd__ = _arithmetic("add", "fadd")
    __mul__ = __rmul__ = _arithmetic("mul", "fmul")
    __sub__, __rsub__ = _arithmetic("sub", "fsub"), _arithmetic("sub", "fsub", swap=True)
    __truediv__, __rtruediv__ = _arithmetic("", "fdiv"), _arithmetic("", "fdiv", swap=True)
    __floordiv__, __mod__ = _arithmetic("udiv"), _arithmetic("urem")
    __and__, __rshift__ = _arithmetic("and_"), _arithmetic("lshr")
    __lshift__, __rlshift__ = _arithmetic("shl"), _arithmetic("shl", swap=True)
    __lt__, __gt__, __ge__ = _comparison("<"), _comparison(">"), _comparison(">=")

    def __bool__(self) -> bool:
        raise TypeError("a value is known only when the code runs; use `where`")

    def spread(self, lanes: int) -> Value:
        if _lanes(self.code.type) == lanes:
            return self
        one = writer.get().insert_element(ir.VectorType(self.code.type, 1)(None), self.code, INTEGER(0))
        return Value(writer.get().shuffle_vector(one, one, ir.VectorType(ir.IntType(32), lanes)(None)))

    def lane(self, number: int) -> Value:
        return Value(writer.get().extract_element(self.code, INTEGER(number)))

    def bits_as(self, element: ir.Type) -> Value:
        return Value(writer.get().bitcast(self.code, ir.VectorType(element, _lanes(self.code.type))))


Operand = Value | float
Index = Value | int


def integer(index: Index) -> Value:
    return index if isinstance(index, Value) else Value(INTEGER(index))


def real(number: float) -> Value:
    return Value(FLOAT(number))


def zeros(lanes: int) -> Value:
    return Value(ir.VectorType(FLOAT, lanes)(None))


def where(condition: Value, chosen: Operand, otherwise: Operand) -> Value:
    return Value(writer.get().select(condition.code, *_alike(chosen, otherwise)))


def minimum(value: Value, limit: Operand) -> Value:
    return where(value < limit, value, limit)


def maximum(value: Value, limit: Operand) -> Value:
    return where(value > limit, value, limit)


def square_root(vector: Value) -> Value:
    kind, module = vector.code.type, writer.get().module
    root = module.declare_intrinsic(f"llvm.sqrt.v{kind.count}f32", fnty=ir.FunctionType(kind, [kind]))
    return Value(writer.get().call(root, [vector.code]))


def transposed(rows: list[Value]) -> list[Value]:
    """Returns the columns of a square of vectors, whose side is a power of two."""
    lanes, half = len(rows), len(rows) // 2
    in_turn = [lane // 2 + lane % 2 * lanes for lane in range(2 * lanes)]
    orders = [ir.VectorType(ir.IntType(32), lanes)(part) for part in (in_turn[:lanes], in_turn[lanes:])]
    for _ in range(half.bit_length()):
        pairs = zip(rows[:half], rows[half:], strict=True)
        rows = [
            Value(writer.get().shuffle_vector(a.code, b.code, order)) for a, b in pairs for order in orders
        ]
    return rows


def total(values: list[Value]) -> Value:
    return sum(values[1:], values[0])


class Array:
    """Numbers in memory. `array[i]` is one number, and `array[i, lanes]` a vector.

    Only an array with `bounds`, its first address and the one past its end, is checked.
    """

    def __init__(self, start: Value, element: ir.Type = FLOAT, bounds: tuple[Value, ...] = ()) -> None:
        self.start, self.element, self.bounds = start, element, bounds

    def __add__(self, offset: Index) -> Array:
        moved = writer.get().gep(self.start.code, [integer(offset).code], source_etype=self.element)
        return Array(Value(moved), self.element, self.bounds)

    def bounded(self, length: Index) -> Array:
        return Array(self.start, self.element, (self.start, (self + length).start))

    def _address(self, index: Index, length: int) -> ir.Value:
        first = self + index
        if not self.bounds:
            return first.start.code
        builder = writer.get()
        addresses = (each.code for each in (first.start, (first + length).start, *self.bounds))
        return builder.call(builder.module.get_global(GUARD), [builder.function.args[0], *addresses])

    def __getitem__(self, place: Index | tuple[Index, int]) -> Value:
        index, lanes = place if isinstance(place, tuple) else (place, 0)
        kind = ir.VectorType(self.element, lanes) if lanes else self.element
        return Value(writer.get().load(self._address(index, lanes or 1), typ=kind, align=1))

    def __setitem__(self, index: Index, value: Value) -> None:
        writer.get().store(value.code, self._address(index, _lanes(value.code.type)), align=1)

    def add(self, index: Index, vector: Value) -> None:
        self[index] = self[index, _lanes(vector.code.type)] + vector

    def prefetch(self) -> None:
        """Asks for this line of memory ahead of its use. The address need not be valid."""
        builder, word = writer.get(), ir.IntType(32)
        kind = ir.FunctionType(ir.VoidType(), [POINTER, word, word, word])
        function = builder.module.declare_intrinsic("llvm.prefetch.p0", fnty=kind)
        builder.call(function, [self.start.code, word(0), word(2), word(1)])  # data to read, into level 2

    def bits(self, first: Value, lanes: int) -> Value:
        """Reads truths from an array of bytes. `first` is a multiple of eight."""
        word = writer.get().load(self._address(first // 8, lanes // 8), typ=ir.IntType(lanes), align=1)
        return Value(writer.get().bitcast(word, ir.VectorType(ir.IntType(1), lanes)))

    def only_if(self, condition: Value, otherwise: Array) -> Array:
        pairs = zip((self.start, *self.bounds), (otherwise.start, *otherwise.bounds), strict=True)
        start, *bounds = (where(condition, *pair) for pair in pairs)
        return Array(start, self.element, tuple(bounds))


class Sum:
    """A running total, kept in a register from one turn of a loop to the next."""

    def __init__(self, first: Value) -> None:
        with writer.get().goto_entry_block():
            self._place = writer.get().alloca(first.code.type)
        writer.get().store(first.code, self._place)

    @property
    def value(self) -> Value:
        return Value(writer.get().load(self._place))

    def add(self, term: Operand) -> None:
        writer.get().store((self.value + term).code, self._place)

    def count(self, step: Index, limit: Index) -> Value:
        """Adds `step`, and starts again from zero at `limit`. Returns the carry."""
        within = self.value + step < limit
        self.add(where(within, step, 0 - self.value))
        return where(within, 0, 1)


def loop(stop: Index, step: Index = 1, start: Index = 0) -> Iterator[Value]:
    """Works as `range` does, when the code runs. The body is written once, and may not `break`."""
    builder, counter = writer.get(), Sum(integer(start))
    test, body, after = (builder.append_basic_block() for _ in range(3))
    builder.branch(test)
    builder.position_at_end(test)
    builder.cbranch((counter.value < stop).code, body, after)
    builder.position_at_end(body)
    yield counter.value
    counter.add(step)
    builder.branch(test)
    builder.position_at_end(after)
