"""Byte-level GRIB parsing without ecCodes: locating fields, and truncating their packed values.

Octet numbers are 1-based, as in the WMO Manual on Codes (WMO-No. 306).
"""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from engine.formats.fields.file_bytes import FileBytes

type Spans = tuple[tuple[int, int], ...]  # the byte ranges that make up one field

# The GRIB2 (category, number) of each field in `variables`.
_SUPPORTED_PARAMETERS = {
    (0, 0),
    (0, 6),
    (1, 0),
    (1, 3),
    (1, 8),
    (1, 51),
    (1, 52),
    (1, 193),
    (1, 64),
    (2, 2),
    (2, 3),
    (2, 8),
    (3, 0),
    (3, 1),
    (3, 4),
    (3, 5),
}
_MIN_LOCAL_CODE = 192  # categories and numbers from here on are defined by each centre
_REUSE_BITMAP, _NO_BITMAP = 254, 255  # section 6 bitmap indicators
_STEP_OFFSET = 19  # of the forecast step in `FieldLocation.header`, in both editions
_UNIT_HOURS = b"\1"
_LONG_UNIT_BYTES = 120
# Valid step units by edition (WMO tables 4 and 4.4). ecCodes divides by zero on any other.
_TIME_UNITS = {1: {*range(8), 10, 11, 12, 13, 14, 254}, 2: {*range(8), 10, 11, 12, 13}}
_COMPLEX, _DIFFERENCED, _CCSDS = 2, 3, 42  # data representation templates (section 5)


class FieldLocation(NamedTuple):
    """The byte ranges of a field, and its header with the forecast step removed.

    Fields with equal `header` differ only in their values and in `step_h`.
    """

    spans: Spans
    header: bytes
    step_h: int


def scan_fields(data: FileBytes) -> tuple[list[FieldLocation], bool]:
    """Return the location of each possibly supported field, and whether a message is truncated."""
    fields: list[FieldLocation] = []
    start, is_truncated = data.find(b"GRIB", 0), False
    while start >= 0:
        is_grib1 = data[start + 7 : start + 8] == b"\1"
        size = int.from_bytes(
            data[start + 4 : start + 7] if is_grib1 else data[start + 8 : start + 16]
        )
        if is_grib1 and size & 0x800000 and data[start + size - 4 : start + size] != b"7777":
            size = _get_large_message_size(data, start, size)
        if size < 20 or data[start + size - 4 : start + size] != b"7777":
            is_truncated, size = True, 4
        elif is_grib1:
            fields.append(_locate_grib1_field(data, start, start + size))
        else:
            fields += _iter_grib2_fields(data, start, start + size)
        start = data.find(b"GRIB", start + size)
    return fields, is_truncated


def _get_large_message_size(data: FileBytes, start: int, coded_size: int) -> int:
    """Return the size of an ECMWF GRIB1 message over 8 MB, coded in 120-byte units rounded up."""
    min_size = max(((coded_size & 0x7FFFFF) - 2) * _LONG_UNIT_BYTES, 0)
    tail = data[start + min_size : start + min_size + 2 * _LONG_UNIT_BYTES + 4]
    return min_size + tail.rfind(b"7777") + 4


def _locate_grib1_field(data: FileBytes, start: int, stop: int) -> FieldLocation:
    grid_offset = start + 8 + int.from_bytes(data[start + 8 : start + 11])
    grid_size = (
        int.from_bytes(data[grid_offset : grid_offset + 3])
        if _read_byte(data, start + 15) & 0x80
        else 0
    )
    # Start one byte early, so that indices equal the octet numbers of section 1.
    header = data[start + 7 : min(grid_offset + grid_size, stop)]
    step_octets = {b"\0": 1, b"\n": 2}.get(header[21:22], 0) if header[18:19] == _UNIT_HOURS else 0
    return _make_location(((start, stop),), header, step_octets)


def _iter_grib2_fields(data: FileBytes, start: int, stop: int) -> Iterator[FieldLocation]:
    """Yield the possibly supported fields of the GRIB2 message from `start` to `stop`.

    NCEP packs u and v into one message, in which later fields reuse earlier sections.
    """
    sections = {0: (start, start + 16)}
    for number, section_start, section_stop in _iter_sections(data, start, stop):
        if number != 6 or _read_byte(data, section_start + 5) != _REUSE_BITMAP:
            sections[number] = (section_start, section_stop)
        if number == 7 and 4 in sections:
            product = data[slice(*sections[4])]
            category, parameter = _read_byte(product, 9), _read_byte(product, 10)
            if (
                (category, parameter) in _SUPPORTED_PARAMETERS
                or category >= _MIN_LOCAL_CODE
                or (category == 3 and parameter >= _MIN_LOCAL_CODE)
            ):
                spans = (*(sections[key] for key in sorted(sections)), (stop - 4, stop))
                is_entire_message = (
                    sum(span_stop - span_start for span_start, span_stop in spans) == stop - start
                )
                shared_sections = (
                    data[slice(*sections[key])] for key in (1, 2, 3) if key in sections
                )
                header = b"".join([product, data[start + 6 : start + 8], *shared_sections])
                is_instantaneous = (
                    product[7:9] in (b"\0\0", b"\0\1") and product[17:19] == _UNIT_HOURS + b"\0"
                )
                yield _make_location(
                    ((start, stop),) if is_entire_message else spans,
                    header,
                    3 if is_instantaneous else 0,
                )


def _make_location(spans: Spans, header: bytes, step_octets: int) -> FieldLocation:
    """Split the step from `header`. With `step_octets` 0, for a step not in hours, it stays."""
    step = slice(_STEP_OFFSET, _STEP_OFFSET + step_octets)
    return FieldLocation(
        spans, header[: step.start] + header[step.stop :], int.from_bytes(header[step])
    )


def _iter_sections(
    data: FileBytes | bytes, start: int, stop: int
) -> Iterator[tuple[int, int, int]]:
    """Yield the number, start offset and stop offset of each section of a GRIB2 message."""
    offset = start + 16
    while (
        offset < stop - 4
        and (size := int.from_bytes(data[offset : offset + 4])) >= 5
        and offset + size <= stop
    ):
        yield _read_byte(data, offset + 4), offset, offset + size
        offset += size


def trim_southern_rows(message: bytes, first_row: int) -> bytes:
    """Return a message truncated to at least the rows from `first_row` northwards.

    Decoding time falls in proportion. CCSDS and complex packing can be decoded only from the first
    value, which is at the North Pole in the centres' files. Other packings are returned unchanged.

    Raises:
        ValueError: If the message's counts are inconsistent, which can crash ecCodes.
    """
    if message[7] != 2:
        return message
    sections = {
        number: memoryview(message)[start:stop]
        for number, start, stop in _iter_sections(message, 0, len(message))
    }
    grid, packing, data = bytearray(sections[3]), bytearray(sections[5]), [sections[7][5:]]
    column_count, row_count = _read_octets(grid, 31, 34), _read_octets(grid, 35, 38)
    template = _read_octets(packing, 10, 11)
    if (value_count := _read_octets(packing, 6, 9)) > _read_octets(grid, 7, 10):
        raise ValueError(f"its value count, {value_count}, exceeds its grid's point count")
    if template not in (_COMPLEX, _DIFFERENCED, _CCSDS):
        return message
    # Only a regular grid that is scanned from the north, without a bitmap, can be truncated.
    if grid[12:14] == b"\0\0" and grid[71] in (0, 128) and sections[6][5] == _NO_BITMAP:
        value_count = min(value_count, column_count * (row_count - first_row))
    if template != _CCSDS:
        value_count, data = _truncate_groups(packing, data[0], value_count)
    packing[5:9] = value_count.to_bytes(4)
    body: list[bytes | bytearray | memoryview] = [
        *(sections[key] for key in (1, 2, 3, 4) if key in sections),
        packing,
        sections[6],
    ]
    body += [(5 + sum(map(len, data))).to_bytes(4), b"\7", *data, b"7777"]
    return b"".join([message[:8], (16 + sum(map(len, body))).to_bytes(8), *body])


def _truncate_groups(
    packing: bytearray, data: memoryview, value_count: int
) -> tuple[int, list[memoryview]]:
    """Retain the groups that contain the first `value_count` values, and update `packing` in place.

    Return the number of values retained and the parts of the new data section. Tables of the
    groups' references, widths and lengths precede the values (WMO templates 7.2 and 7.3).
    """
    group_count = _read_octets(packing, 32, 35)
    table_bits = [_read_octets(packing, octet, octet) for octet in (20, 37, 47)]
    tables_offset = (_read_octets(packing, 48, 48) + 1) * _read_octets(packing, 49, 49)
    *table_offsets, values_offset = np.cumsum(
        [tables_offset, *((group_count * size + 7) // 8 for size in table_bits)]
    ).tolist()
    if not (group_count and all(table_bits)):
        return _read_octets(packing, 6, 9), [data]
    if values_offset > len(data) or max(*table_bits, _read_octets(packing, 36, 36)) > 32:
        raise ValueError("its group tables overflow the data section or exceed 32 bits")
    length_bits = np.unpackbits(
        np.frombuffer(data[table_offsets[2] : values_offset], np.uint8),
        count=group_count * table_bits[2],
    )
    scaled_lengths = length_bits.reshape(group_count, -1) @ 2.0 ** np.arange(table_bits[2])[::-1]
    length_reference, length_increment = (
        _read_octets(packing, 38, 41),
        _read_octets(packing, 42, 42),
    )
    lengths = length_reference + length_increment * scaled_lengths.astype(int)
    lengths[-1] = _read_octets(packing, 43, 46)
    if lengths.sum() != _read_octets(packing, 6, 9):
        raise ValueError("its group lengths do not sum to its value count")
    retained_count = int(np.searchsorted(lengths.cumsum(), value_count)) + 1
    packing[31:35] = retained_count.to_bytes(4)
    packing[42:46] = int(lengths[retained_count - 1]).to_bytes(4)
    truncated_tables = (
        data[offset : offset + (retained_count * size + 7) // 8]
        for offset, size in zip(table_offsets, table_bits)
    )
    data_parts = [data[:tables_offset], *truncated_tables, data[values_offset:]]
    return int(lengths[:retained_count].sum()), data_parts


def check_time_unit(message: bytes) -> None:
    """Raise `ValueError` if the message's step unit is not in the WMO code table."""
    if message[7] == 1:
        unit = message[25]
    else:
        product_offset = {
            number: offset for number, offset, _ in _iter_sections(message, 0, len(message))
        }[4]
        has_standard_step = int.from_bytes(message[product_offset + 7 : product_offset + 9]) <= 15
        unit = message[product_offset + 17] if has_standard_step else 1
    if unit not in _TIME_UNITS[message[7]]:
        raise ValueError(f"its step unit code, {unit}, is not a unit of time")


def _read_byte(data: FileBytes | bytes, offset: int) -> int:
    """Return the byte at `offset`, or 0 beyond the end of `data`."""
    return int.from_bytes(data[offset : offset + 1])


def _read_octets(section: bytearray, first: int, last: int) -> int:
    """Return the big-endian integer in octets `first` to `last`, 1-based and inclusive."""
    return int.from_bytes(section[first - 1 : last])
