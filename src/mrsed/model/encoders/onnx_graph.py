"""Checks an ONNX model, and cuts it down to the part that computes its embedding."""

from collections.abc import Iterator
from typing import Any

import onnx

from mrsed.errors import InputError, some

_STANDARD_DOMAINS = ("", "ai.onnx", "ai.onnx.ml")
# BirdNET 2.4 has only class scores for an output. Its embedding is the inner tensor named last.
_EMBEDDING_NAMES = ("embedding", "embeddings", "model/GLOBAL_AVG_POOL/Mean_reduced_0")


def _within(message: Any, kind: type) -> Iterator[Any]:
    """Every part of that kind at any depth, such as in a branch, a loop or a function."""
    if isinstance(message, kind):
        yield message
    if not isinstance(message, onnx.TensorProto):  # listing its fields would copy its data
        for field, value in message.ListFields():
            if field.message_type:
                for part in [value] if hasattr(value, "ListFields") else value:
                    yield from _within(part, kind)


def check_self_contained(model: onnx.ModelProto, source: str) -> None:
    """Refuse a model that would read other files, or needs operators from outside the standard."""
    tensors = _within(model, onnx.TensorProto)
    if external := [each for each in tensors if each.data_location == onnx.TensorProto.EXTERNAL]:
        files = (entry.value for each in external for entry in each.external_data if entry.key == "location")
        raise InputError(
            f"{source}: keeps weights as external data, in {some(files)}; save the model as one file"
        )
    functions = {(each.domain, each.name) for each in model.functions}
    operators = {(node.domain, node.op_type) for node in _within(model, onnx.NodeProto)} - functions
    if custom := sorted(f"{domain}.{name}" for domain, name in operators if domain not in _STANDARD_DOMAINS):
        raise InputError(f"{source}: uses custom operators, which mrsed does not run: {some(custom)}")


def embedding_name(graph: onnx.GraphProto, stated: str | None, source: str) -> str:
    outputs = [each.name for each in graph.output]
    tensors = {name for node in graph.node for name in node.output}
    if stated is not None:
        if stated not in tensors:
            raise InputError(
                f"{source}: its metadata names the embedding {stated}, but it has no such tensor"
            )
        return stated
    for among in (outputs, tensors):
        for name in _EMBEDDING_NAMES:
            if name in among:
                return name
    if len(outputs) != 1:
        raise InputError(
            f"{source}: cannot tell which of its outputs ({some(outputs, 6)}) is the embedding; "
            "name it as `embedding` in the file's metadata, as docs/encoders.md shows"
        )
    return outputs[0]


def prune(graph: onnx.GraphProto, output: str) -> None:
    """Keep only what that tensor needs, as onnxruntime computes every output, however large.

    onnx.utils.Extractor would lose the tensors that only a branch or a loop reads.
    """
    makers = {name: node for node in graph.node for name in node.output if name}
    needed, pending = set(), [output]
    while pending:
        if (name := pending.pop()) not in needed:
            needed.add(name)
            for node in _within(makers[name], onnx.NodeProto) if name in makers else ():
                pending.extend(filter(None, node.input))
    for index in reversed(range(len(graph.node))):
        if needed.isdisjoint(graph.node[index].output):
            del graph.node[index]
    for named in (graph.initializer, graph.input, graph.value_info):
        for index in reversed(range(len(named))):
            if named[index].name not in needed:
                del named[index]
    del graph.output[:]
    graph.output.add(name=output)
