"""Seeds for python.c: the least of an interpreter's memory, and of its binary."""

import struct
import subprocess

START = 0x10000000
SOURCE = b"""
char _PyRuntime[2048] = { 1 };
const unsigned long Py_Version = 0x030b00f0;
void _PyEval_EvalFrameDefault(void) {}
"""


def binary(folder):
    command = ("gcc", "-x", "c", "-", "-shared", "-nostdlib", "-Wl,-z,noseparate-code", "-o")
    subprocess.run([*command, folder / "python"], input=SOURCE, check=True)
    return (folder / "python").read_bytes()


def memory(minor):
    """One thread, which runs one function twice."""
    image = bytearray([minor]).ljust(64, b"\0")

    def put(size, words={}, tail=b""):
        """Returns the address of a new object, with these words at these offsets."""
        body = bytearray(size)
        for offset, word in words.items():
            struct.pack_into("<Q", body, offset, word)
        image.extend(body + tail + bytes(-len(tail) % 8))
        return START + len(image) - size - len(tail) - -len(tail) % 8

    def text(value):
        return put(72 if minor < 12 else 56, {16: len(value), 32: 0x28}, value.encode("utf-16le"))

    kind = put(32, {24: put(0, tail=b"code\0")})
    name, file = text("größe"), text("面积.py")
    lines = put(32, {16: 6}, b"\x04\x01\x06\xff\x02\x03" if minor < 11 else b"\xd8\0\0\xe9\x43\x01")
    if minor < 11:
        code = put(176, {8: kind, 32: 2, 40: 7, 104: file, 112: name, 120: lines})
        outer = put(368, {32: code, 64: put(16, {0: put(120, {16: code, 104: name})})})
        state = put(184, {24: put(368, {24: outer, 32: code}), 176: put(1024)})
    else:
        code = put(200, {8: kind, 68: 7 << 32 | 7, 112: file, 128: name, 136: lines})
        previous, its_code = (48, 32) if minor == 11 else (8, 0)
        entry = put(72, {64: 3 << 48}) if minor == 12 else 0
        outer = put(72, {its_code: code, 56: code + 194, previous: entry})
        inner = put(72, {its_code: code, previous: outer})
        cframe = put(24, {8: inner, 16: put(24)} if minor == 11 else {0: inner})
        state = put(168, {56: cframe})
    interpreter = put(80, {{11: 16, 12: 72}.get(minor, 8): state})
    struct.pack_into("<Q", image, 32 if minor < 11 else 40, interpreter)
    return bytes(image)
