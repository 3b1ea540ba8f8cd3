"""JSON's strings, numbers and words, for the kernel that scans events.

Each is checked as strictly as orjson would, and written out as the name that it has as an item. The text ends in a zero
byte, which no token holds. Where a function is not sure, it gives `UNSURE`, and so never has to say what is wrong.
"""

import numpy as np

from panewise.arrays import Bytes
from panewise.jit import inner
from panewise.scanning import STRIDE, bytes_below, bytes_equal, copy_span, word_at
from panewise.vectors import copy_chunk, load_word, lowest_bit

UNSURE = -1
QUOTE, _BACKSLASH, _PLUS, _MINUS, _POINT, _ZERO, _NINE, _E, _U = b'"\\+-.09eu'
_SPACE, _TAB, _NEWLINE, _RETURN = b" \t\n\r"
_TRUE, _FALSE, _NULL, _TINY = (int.from_bytes(word, "little") for word in (b"true", b"false", b"null", b"0.0000"))
_INTEGER_CHARACTERS, _FLOAT_DIGITS = 19, 15
"""Any number of up to this length is kept exactly by the JSON parser."""
_EXPONENT_DIGITS = 2
"""No number overflows with so few, and at most STRIDE digits before its point."""
_EACH = np.uint64(0x0101010101010101)
"""Times a byte, that byte eight times over."""
_ESCAPED = np.zeros(256, np.uint8)
_ESCAPED[list(b'"\\/bfnrt')] = list(b'"\\/\b\f\n\r\t')
_HEX = np.array([int(chr(byte), 16) if byte in b"0123456789abcdefABCDEF" else -(1 << 16) for byte in range(256)])
_HIGH_SURROGATE, _LOW_SURROGATE, _PAST_SURROGATES, _PAST_UNICODE = 0xD800, 0xDC00, 0xE000, 0x110000


@inner
def skip_space(text: Bytes, at: int) -> int:
    """Return where the next token is."""
    while True:
        byte = text[at]
        if byte > _SPACE or not (byte == _SPACE or byte == _NEWLINE or byte == _TAB or byte == _RETURN):
            return at
        at += 1


@inner
def _hex_escape(text: Bytes, at: int) -> int:
    """Return the number in the `\\uXXXX` at `at`, or a negative one."""
    if text[at] != _BACKSLASH or text[at + 1] != _U:
        return UNSURE
    number = 0
    for digit in range(at + 2, at + 6):
        number = number << 4 | _HEX[text[digit]]
    return number


@inner
def _utf8_width(point: int) -> int:
    return 1 + int(point >= 0x80) + int(point >= 0x800) + int(point >= 0x10000)


@inner
def _character(text: Bytes, at: int) -> tuple[int, int]:
    """Return the code point of the escape or the UTF-8 sequence at `at`, or a negative number, and its length."""
    first = text[at]
    if first >= 0xC0:
        length = 2 + int(first >= 0xE0) + int(first >= 0xF0)
        point = first & 0xFF >> length
        for index in range(at + 1, at + length):
            byte = text[index]
            point = point << 6 | byte & 0x3F if byte & 0xC0 == 0x80 else UNSURE
        return point if _utf8_width(point) == length else UNSURE, length
    if first == _BACKSLASH and _ESCAPED[text[at + 1]]:
        return int(_ESCAPED[text[at + 1]]), 2
    point = _hex_escape(text, at)
    if _HIGH_SURROGATE <= point < _LOW_SURROGATE:
        low = _hex_escape(text, at + 6)
        if _LOW_SURROGATE <= low < _PAST_SURROGATES:
            return 0x10000 + (point - _HIGH_SURROGATE << 10) + low - _LOW_SURROGATE, 12
    return point, 6


@inner
def cut_string(text: Bytes, at: int, out: Bytes, size: int) -> tuple[int, int]:
    """Write the string that opens at `at` after `size` bytes of `out`. Return where it ends, and the new size."""
    at += 1
    while True:
        copy_chunk(out, size, text, at)
        stops = bytes_equal(text, at, QUOTE) | bytes_equal(text, at, _BACKSLASH) | bytes_below(text, at, _SPACE)
        plain = lowest_bit(stops | 1 << STRIDE)
        at += plain
        size += plain
        if text[at] == QUOTE:
            return at + 1, size
        if stops:
            point, length = _character(text, at)
            if point < 0 or _HIGH_SURROGATE <= point < _PAST_SURROGATES or point >= _PAST_UNICODE:
                return UNSURE, size
            width = _utf8_width(point)
            for index in range(size + width - 1, size, -1):
                out[index] = 0x80 | point & 0x3F
                point >>= 6
            out[size] = point if width == 1 else point | 0xFF00 >> width & 0xFF
            at += length
            size += width


@inner
def _skip_digits(text: Bytes, at: int) -> int:
    """Pass up to STRIDE digits. Any more then stand where no digit may."""
    return at + int(lowest_bit(bytes_below(text, at, _ZERO) | ~bytes_below(text, at, _NINE + 1)))


@inner
def cut_bare(text: Bytes, at: int, out: Bytes, size: int) -> tuple[int, int]:
    """Do as `cut_string` for a number, `true`, `false` or `null`. The size is UNSURE for a number with no plain name.

    A plain name is what Python would write too: few digits, no exponent, and no zeros at the end of a fraction.
    """
    # Most are short whole numbers. One word shows their end sooner than a vector does.
    word = np.uint64(load_word(text, at)) ^ _EACH * np.uint64(_ZERO)
    length = lowest_bit((word + _EACH * np.uint64(0x80 - 10) | word) & _EACH * np.uint64(0x80)) >> 3
    if 0 < length < 8 and text[at] != _ZERO and text[at + length] != _POINT and text[at + length] | 0x20 != _E:
        return at + length, copy_span(text, at, at + length, out, size)
    digits = at + (text[at] == _MINUS)
    after = stop = point = _skip_digits(text, digits)
    if point == digits:
        after = stop = at + (5 if text[at] == _FALSE & 0xFF else 4)
        word = word_at(text, at, stop - at)
        if word != _TRUE and word != _FALSE and word != _NULL:
            return UNSURE, size
        return after, copy_span(text, at, stop, out, size)
    if text[digits] == _ZERO and point > digits + 1:
        return UNSURE, size
    plain = point - at <= _INTEGER_CHARACTERS
    if text[point] == _POINT:
        after = stop = _skip_digits(text, point + 1)
        if after == point + 1:
            return UNSURE, size
        while text[stop - 1] == _ZERO:
            stop -= 1
        stop = point if stop == point + 1 else stop
        tiny = stop > point and word_at(text, digits, point + 5 - digits) == _TINY
        plain = stop - digits - (stop > point) <= _FLOAT_DIGITS and not tiny
    if text[after] | 0x20 == _E:
        sign = text[after + 1]
        exponent = after + 1 + (sign == _PLUS or sign == _MINUS)
        after, plain = _skip_digits(text, exponent), False
        if not 0 < after - exponent <= _EXPONENT_DIGITS:
            return UNSURE, size
    if stop == digits + 1 and text[digits] == _ZERO:
        at = digits
    return after, copy_span(text, at, stop, out, size) if plain else UNSURE
