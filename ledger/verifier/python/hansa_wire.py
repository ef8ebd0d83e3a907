"""What passes between the tests and the solution: plain data, one JSON line at a time."""
import decimal
import fractions
import json

MAX_LINE = 8 << 20

CONTAINERS = {"list": list, "tuple": tuple, "set": set, "frozenset": frozenset}
# Each scalar's type, and how it goes to text and back.
SCALARS = {
    "int": (int, hex, lambda s: int(s, 16)),
    "float": (float, float.hex, float.fromhex),
    "complex": (complex, repr, complex),
    "bytes": (bytes, bytes.hex, bytes.fromhex),
    "bytearray": (bytearray, bytearray.hex, bytearray.fromhex),
    "decimal": (decimal.Decimal, str, decimal.Decimal),
    "fraction": (fractions.Fraction, str, fractions.Fraction),
}


def pack(value, other):
    """Return value as JSON. What is not plain data is packed by other."""
    if value is None or isinstance(value, (bool, str)):
        return value
    for name, (kind, to_text, _) in SCALARS.items():
        if isinstance(value, kind):
            return [name, to_text(value)]
    for name, kind in CONTAINERS.items():
        if isinstance(value, kind):
            return [name, [pack(item, other) for item in value]]
    if isinstance(value, dict):
        return ["dict", [[pack(k, other), pack(v, other)] for k, v in value.items()]]
    return ["other", other(value)]


def unpack(packed, other):
    if packed is None or isinstance(packed, (bool, str)):
        return packed
    name, content = packed
    if name in SCALARS:
        return SCALARS[name][2](content)
    if name in CONTAINERS:
        return CONTAINERS[name](unpack(item, other) for item in content)
    if name == "dict":
        return {unpack(k, other): unpack(v, other) for k, v in content}
    return other(content)


def send(pipe, message):
    pipe.write(json.dumps(message).encode() + b"\n")
    pipe.flush()


def receive(pipe):
    line = pipe.readline(MAX_LINE)
    if not line.endswith(b"\n"):
        raise EOFError
    return json.loads(line)
