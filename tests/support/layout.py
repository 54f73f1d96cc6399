"""A queue file's header, and turning one into layout 2."""

import struct

HEADER = struct.Struct("<QIIQQQQ10Q")
FEATURES = 48


def checksum(*words):
    total, *rest = words
    for word in rest:
        total = (total ^ word) * 0x9e3779b97f4a7c15 % 2**64
        total ^= total >> 32
    return total


def convert(path, *later):
    """Gives a file layout 2, with these as its features and the words after them."""
    later += (0,) * (10 - len(later))
    with open(path, "r+b") as file:
        magic, _, *plain = HEADER.unpack(file.read(HEADER.size))[:6]
        file.seek(0)
        file.write(HEADER.pack(magic, 2, *plain, checksum(magic, *plain, *later), *later))
