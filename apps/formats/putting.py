"""Kernels that put text and numbers in a buffer. Each takes a place, and gives the next."""

import math

import streamlang as sl

Bytes = sl.Array[sl.u8]

LONGEST_NUMBER = 24
_EXACT_POWERS = 22  # of ten, in a double
_POWERS = tuple(float(10**k) for k in range(_EXACT_POWERS + 1))


@sl.kernel
def put(text: Bytes, at: sl.i32, piece: Bytes) -> sl.i32:
    text[at : at + len(piece)] = piece
    return at + len(piece)


@sl.kernel
def put_blanks(text: Bytes, at: sl.i32, count: sl.i32) -> sl.i32:
    text[at : at + max(count, 0)] = ord(" ")
    return at + max(count, 0)


@sl.kernel
def characters(text: Bytes) -> sl.i32:
    """Of UTF-8."""
    return sum(byte >> 6 != 2 for byte in text)


@sl.kernel
def digits_in(number: sl.u64) -> sl.i32:
    count, higher = 1, number // 10
    while higher:
        count, higher = count + 1, higher // 10
    return count


@sl.kernel
def _put_digits(text: Bytes, at: sl.i32, number: sl.u64, count: sl.i32) -> sl.i32:
    """The last so many."""
    rest = number
    for place in range(at + count - 1, at - 1, -1):
        text[place] = ord("0") + sl.u8(rest % 10)
        rest //= 10
    return at + count


@sl.kernel
def put_number(text: Bytes, at: sl.i32, number: sl.i64) -> sl.i32:
    text[at], size = ord("-"), sl.u64(abs(number))
    return _put_digits(text, at + sl.i32(number < 0), size, digits_in(size))


@sl.kernel
def _put_decimal(text: Bytes, at: sl.i32, number: sl.u64, places: sl.i32) -> sl.i32:
    """With a point before the last `places` digits."""
    whole = number // sl.u64(_POWERS[places])
    point = _put_digits(text, at, whole, digits_in(whole))
    text[point] = ord(".")
    return _put_digits(text, point + 1, number, places) if places else point


@sl.kernel
def _rounded(size: sl.f64, places: sl.i32) -> sl.u64:
    """`size * 10**places`, with ties to even. Beyond 22 places, a near tie may go either way."""
    scaled, left = size, places
    while abs(left) > _EXACT_POWERS:
        power = _POWERS[_EXACT_POWERS]
        scaled = scaled * power if left > 0 else scaled / power
        left += -_EXACT_POWERS if left > 0 else _EXACT_POWERS
    power = _POWERS[abs(left)]
    near = scaled * power if left >= 0 else scaled / power
    lost = sl.fma(scaled, power, -near) if left >= 0 else sl.fma(-near, power, scaled)
    below, part = sl.u64(near), near - math.floor(near)
    breaks_tie = lost > 0 or (lost == 0 and below % 2 == 1)
    return below + sl.u64(part > 0.5 or (part == 0.5 and breaks_tie))


@sl.kernel
def _put_general(text: Bytes, start: sl.i32, size: sl.f64, precision: sl.i32) -> sl.i32:
    count = max(precision, 1)
    exponent = sl.i32(math.floor(math.log10(size))) if size else 0
    number = _rounded(size, count - 1 - exponent)
    if number == sl.u64(_POWERS[count]):
        number, exponent = number // 10, exponent + 1
    is_plain = -4 <= exponent < count
    places = count - 1 - (exponent if is_plain else 0)
    while places and number % 10 == 0:
        number, places = number // 10, places - 1
    at = _put_decimal(text, start, number, places)
    if is_plain:
        return at
    text[at], text[at + 1] = ord("e"), ord("-") if exponent < 0 else ord("+")
    return _put_digits(text, at + 2, sl.u64(abs(exponent)), 3 if abs(exponent) > 99 else 2)


@sl.kernel
def put_float(text: Bytes, start: sl.i32, x: sl.f64, precision: sl.i32, is_fixed: bool) -> sl.i32:
    """As printf's %f or %g, for up to 12 digits in all."""
    text[start] = ord("-")
    at, size = start + sl.i32(math.copysign(1.0, x) < 0), abs(x)
    if not math.isfinite(x):
        return put(text, at, b"nan" if math.isnan(x) else b"inf")
    if is_fixed:
        return _put_decimal(text, at, _rounded(size, precision), precision)
    return _put_general(text, at, size, precision)
