"""Builds and reads pprof profiles from profile.proto alone."""

import collections
import gzip

from foreign import varint


def message(*fields):
    """Each field is its number, and a number, a text or bytes."""
    out = b""
    for number, value in fields:
        if isinstance(value, int):
            out += varint(number << 3) + varint(value % 2**64)
        else:
            data = value.encode() if isinstance(value, str) else value
            out += varint(number << 3 | 2) + varint(len(data)) + data
    return out


def build(types, samples, *more):
    """`samples` maps stacks of names, from the root, to values. Nothing is packed or zipped."""
    names = sorted({name for stack in samples for name in stack})
    strings = ["", *names, *(word for kind in types for word in kind)]
    at = strings.index
    fields = [(1, message((1, at(name)), (2, at(unit)))) for name, unit in types]
    for stack, values in samples.items():
        fields.append((2, message(*((1, at(n)) for n in reversed(stack)), *((2, v) for v in values))))
    fields += [(4, message((1, at(n)), (4, message((1, at(n)), (2, 7))))) for n in names]
    fields += [(5, message((1, at(n)), (2, at(n)))) for n in names]
    return message(*fields, *((6, text) for text in strings), *more)


def _varint(data, at):
    value = shift = 0
    while True:
        value |= (data[at] & 127) << shift
        at, shift = at + 1, shift + 7
        if data[at - 1] < 128:
            return value, at


def _fields(data):
    fields, at = collections.defaultdict(list), 0
    while at < len(data):
        tag, at = _varint(data, at)
        value, at = _varint(data, at)
        if tag & 7 == 2:
            value, at = data[at : at + value], at + value
        fields[tag >> 3].append(value)
    return fields


class Profile:
    """What the tests ask of a gzipped profile."""

    def __init__(self, packed):
        plain = gzip.decompress(packed)
        top = _fields(plain)
        strings = [text.decode() for text in top[6]]

        def kind(data):
            return tuple(strings[_fields(data)[number][0]] for number in (1, 2))

        def labels(sample):
            pairs = map(_fields, sample[3])
            return {strings[p[1][0]]: strings[p[2][0]] if p[2] else p[3][0] for p in pairs}

        self.size = len(plain)
        self.types, self.period_types = list(map(kind, top[1])), list(map(kind, top[11]))
        self.time, self.duration = sum(top[9]), sum(top[10])
        self.labels = [labels(sample) for sample in map(_fields, top[2])]
        self.total = sum(_varint(sample[2][0], 0)[0] for sample in map(_fields, top[2]))
