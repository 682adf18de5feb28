"""The kernel's structures as ctypes sees them. `check` holds their sizes to those that the kernel reports."""

from ctypes import Structure, c_float, c_int, c_void_p, sizeof

from caveat.core.errors import CaveatError
from caveat.core.llm.backends.base import SUMMARY


def _fields(kind: type, names: str) -> list[tuple[str, type]]:
    return [(name, kind) for name in names.split()]


class Matrix(Structure):
    _fields_ = _fields(c_void_p, "codes scales bias means factors hartley") + _fields(
        c_int, "inputs outputs bits"
    )


class Norm(Structure):
    _fields_ = _fields(c_void_p, "weight bias")


class Layer(Structure):
    _fields_ = (
        _fields(Norm, "attention_norm mlp_norm query_norm key_norm")
        + _fields(Matrix, "qkv out up down")
        + _fields(c_int, "rotary")
    )


class Model(Structure):
    _fields_ = (
        _fields(c_void_p, "layers")
        + _fields(Norm, "norm")
        + _fields(c_int, "query_heads key_heads head_size")
        + _fields(c_float, "attention_scale")
        + _fields(c_int, "depth width layer_norm gated")
        + _fields(c_float, "epsilon")
    )


class Sequence(Structure):
    _fields_ = _fields(c_void_p, "slots visible attention") + _fields(
        c_int, "capacity stride length first count prompt_length"
    )


class WorkQueue(Structure):
    _fields_ = _fields(c_void_p, "yield_core counters scratch") + _fields(c_int, "threads scratch_size")


class Pass(Structure):
    _fields_ = (
        _fields(WorkQueue, "queue")
        + _fields(c_void_p, "sequences cos sin x kept wide mixed inputs")
        + _fields(c_int, "sequence_count count first end cache_only")
    )


class Product(Structure):
    _fields_ = _fields(WorkQueue, "queue") + _fields(c_void_p, "x y inputs") + _fields(c_int, "count")


_MIRRORED = (Matrix, Norm, Layer, Model, Sequence, WorkQueue, Pass, Product)


class Layout(Structure):
    """What a build of the kernel says of itself. Its headers explain the numbers."""

    _fields_ = [
        *_fields(c_int, "panel summary counters_apart"),
        ("sizes", c_int * len(_MIRRORED)),
    ]


def check(layout: Layout) -> None:
    if list(layout.sizes) != list(map(sizeof, _MIRRORED)) or layout.summary != SUMMARY:
        raise CaveatError("the kernel's structures are not those of structs.py")
