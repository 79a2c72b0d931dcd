"""Lays out an object file as one run of bytes, which a process can then load without LLVM.

That spares a warm start 50 MB and a quarter of its time. It is done for ELF on x86-64, where the large code model
leaves one kind of relocation: an address of eight bytes.
"""

import os
import struct
from typing import NamedTuple

_X86_64_ELF = b"\x7fELF\x02\x01", 62
_FILE = struct.Struct("<6s12xH20xQ12xH2x")  # the format, the processor, and the place and number of the sections
_SECTION = struct.Struct("<4xIQ8xQQIIQ8x")
_SYMBOL = struct.Struct("<I2xHQ8x")  # name, section, value
_RELOCATION = struct.Struct("<QIIq")  # offset, kind, symbol, addend
_CONTENT, _SYMBOLS, _RELOCATIONS, _UNWINDING = 1, 2, 4, 0x70000001  # kinds of section
_WRITABLE, _LOADED = 1, 2  # flags of a section
_WHOLE_ADDRESS = 1  # a kind of relocation


class _Section(NamedTuple):
    kind: int
    flags: int
    offset: int
    size: int
    link: int
    applies_to: int
    alignment: int

    def read(self, file: bytes) -> bytes:
        return file[self.offset : self.offset + self.size]


class Layout(NamedTuple):
    entry: int
    addresses: list[tuple[int, str, int]]  # where one goes, its C function ("" for the code's start), and an addend


def flatten(file: bytes, entry_name: str) -> tuple[Layout | None, bytes]:
    """The layout and the bytes. A file that needs more than this comes back as it is, without a layout."""
    signature, processor, table, count = _FILE.unpack_from(file)
    if (signature, processor) != _X86_64_ELF or os.name != "posix":  # LLVM writes ELF on Windows too
        return None, file
    sections = [_Section(*_SECTION.unpack_from(file, table + index * _SECTION.size)) for index in range(count)]

    code, starts = b"", {}
    for index, section in enumerate(sections):
        if section.flags & _LOADED and section.kind != _UNWINDING:
            if section.kind != _CONTENT or section.flags & _WRITABLE:
                return None, file
            code += bytes(-len(code) % max(section.alignment, 1))
            starts[index] = len(code)
            code += section.read(file)

    (symbol_table,) = (section for section in sections if section.kind == _SYMBOLS)
    names, symbols, entry = sections[symbol_table.link].read(file), [], 0
    for name_start, home, value in _SYMBOL.iter_unpack(symbol_table.read(file)):
        name = names[name_start : names.index(0, name_start)].decode()
        symbols.append(("", starts[home] + value) if home in starts else (name, 0))
        if name == entry_name:
            entry = starts[home] + value

    addresses = []
    for section in sections:
        if section.kind == _RELOCATIONS and section.applies_to in starts:
            for offset, kind, symbol, addend in _RELOCATION.iter_unpack(section.read(file)):
                if kind != _WHOLE_ADDRESS:
                    return None, file
                function, place = symbols[symbol]
                addresses.append((starts[section.applies_to] + offset, function, place + addend))
    return Layout(entry, addresses), code
