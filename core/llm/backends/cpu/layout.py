"""The kernel's structures as ctypes sees them. They mirror the C files beside this one, field for field."""

from ctypes import Structure, c_float, c_int, c_void_p

GROUP = 64  # inputs that share a scale
WEIGHT_BYTES = GROUP + 4  # of a group
INPUT_BYTES = 2 * GROUP + 4
PANEL = 32  # the widest that any processor's is
ROWS = 6
MOST_HEAD_SIZE = 256


def _fields(kind: type, names: str) -> list[tuple[str, type]]:
    return [(name, kind) for name in names.split()]


class Matrix(Structure):
    _fields_ = _fields(c_void_p, "blocks bias") + _fields(c_int, "inputs outputs")


class Layer(Structure):
    _fields_ = _fields(c_void_p, "attention_norm mlp_norm") + _fields(
        Matrix, "query_key_value out gate_up down"
    )


class Network(Structure):
    _fields_ = (
        _fields(c_void_p, "layers norm")
        + _fields(c_int, "query_heads key_heads head_size depth width")
        + _fields(c_float, "epsilon")
    )


class Sequence(Structure):
    _fields_ = _fields(c_void_p, "slots visible attention") + _fields(
        c_int, "capacity stride length first count prompt_length"
    )


class Pass(Structure):
    _fields_ = (
        _fields(c_int, "begun finished")
        + _fields(c_void_p, "sequences cos sin x kept wide mixed inputs scores")
        + _fields(c_int, "sequence_count count stride")
    )


class Product(Structure):
    _fields_ = _fields(c_int, "begun finished") + _fields(c_void_p, "x y inputs") + _fields(c_int, "count")
