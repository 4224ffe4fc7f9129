"""Splitting a huge angle exactly into quarter turns and a rest (Payne and Hanek, 1983).

The angle is an integer times a power of two. That power picks 192 bits of 2/π: the earlier bits
give only whole turns, and the later ones nothing that a float can hold.
"""

from __future__ import annotations

import math
from functools import cache

from .writer import Writer

# The exponent field of the largest double, and of those whose last bit is worth one.
_LARGEST, _UNIT = 2046, 1075
_FRACTION_BITS = 190


def _two_over_pi(bits: int) -> int:
    """Return 2/π in fixed point, by Machin's formula."""
    one = 1 << (bits + 64)

    def arccot(n: int) -> int:
        total, power, k = 0, one // n, 1
        while power:
            total, power, k = total + power // k * (2 - k % 4), power // (n * n), k + 2
        return total

    return (one << bits) // (8 * arccot(5) - 2 * arccot(239))


@cache
def ir(kind: str) -> str:
    """Write `reduce_angle`, from a float or double above 1 to its quadrant and rest."""
    table = _two_over_pi(_LARGEST - _UNIT + _FRACTION_BITS).to_bytes(160, "little")
    w = Writer()
    x = "%x" if kind == "double" else w.let("fpext float %x to double")
    bits = w.let(f"bitcast double {x} to i64")
    mantissa = w.let(f"or i64 {w.let(f'and i64 {bits}, {2**52 - 1}')}, {2**52}")
    # The table is cut at a whole byte, and the mantissa makes up for the bits skipped.
    shift = w.let(f"sub i64 {_LARGEST + 7}, {w.let(f'lshr i64 {bits}, 52')}")
    window = w.at("@two_over_pi", w.let(f"lshr i64 {shift}, 3"), "i8")
    skipped = w.let(f"sub i64 7, {w.let(f'and i64 {shift}, 7')}")
    mantissa = w.let(f"zext i64 {w.let(f'shl i64 {mantissa}, {skipped}')} to i192")
    turns = w.let(f"mul i192 {mantissa}, {w.let(f'load i192, ptr {window}, align 1')}")

    def from_bit(number: str, first: int, conversion: str) -> str:
        word = w.let(f"trunc i192 {w.let(f'lshr i192 {number}, {first}')} to i64")
        return w.let(f"{conversion} i64 {word} to double")

    rounded = w.let(f"add i192 {turns}, {2 ** (_FRACTION_BITS - 1)}")
    quadrant = from_bit(rounded, _FRACTION_BITS, "sitofp")
    high = from_bit(turns, _FRACTION_BITS - 64, "sitofp")
    low = w.let(f"fmul double {from_bit(turns, _FRACTION_BITS - 128, 'uitofp')}, {2.0**-64:.17e}")
    rest = w.let(f"fadd double {high}, {low}")
    rest = w.let(f"fmul double {rest}, {math.pi / 2 * 2.0**-64:.17e}")
    pair = "poison"
    for place, value in enumerate([quadrant, rest]):
        value = value if kind == "double" else w.let(f"fptrunc double {value} to float")
        pair = w.let(f"insertvalue [2 x {kind}] {pair}, {kind} {value}, {place}")
    w.do(f"ret [2 x {kind}] {pair}")
    text = "".join(f"\\{byte:02x}" for byte in table)
    constant = f'@two_over_pi = internal constant [{len(table)} x i8] c"{text}"\n'
    return constant + w.function(f"internal [2 x {kind}] @reduce_angle({kind} %x) nounwind")
