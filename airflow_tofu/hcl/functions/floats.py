"""Logarithms and powers in float64, rounded as Go rounds them on x86-64.

The C library is more accurate, so its last digit often differs, and `ceil(log(n, 2))` can turn on that digit.
"""

import math
from fractions import Fraction
from functools import reduce

# The coefficients of Sun's published fdlibm logarithm, for odd and even powers, highest first.
_LOG_ODD = (1.479819860511658591e-01, 1.818357216161805012e-01, 2.857142874366239149e-01, 6.666666666666735130e-01)
_LOG_EVEN = (1.531383769920937332e-01, 2.222219843214978396e-01, 3.999999999940941908e-01)
_LOG_LN2 = (6.93147180369123816490e-01, 1.90821492927058770002e-10)
_EXP_LN2 = (0.69314718055966295651160180568695068359375, 0.28235290563031577122588448175013436025525412068e-12)


def _polynomial(coefficients: tuple[float, ...], x: float) -> float:
    return reduce(lambda total, coefficient: total * x + coefficient, coefficients)


def _fused(a: float, b: float, c: float) -> float:
    return float(Fraction(a) * Fraction(b) + Fraction(c))


def _scaled(mantissa: float, exponent: int) -> float:
    try:
        return math.ldexp(mantissa, exponent)
    except OverflowError:
        return math.copysign(math.inf, mantissa)


def quotient(dividend: float, divisor: float) -> float:
    return dividend / divisor if divisor else dividend * math.copysign(math.inf, divisor)


def logarithm(x: float) -> float:
    if not 0 < x < math.inf:
        return -math.inf if x == 0 else x if x > 0 else math.nan
    mantissa, exponent = math.frexp(x)
    if mantissa < math.sqrt(2) / 2:
        mantissa, exponent = mantissa * 2, exponent - 1
    excess = mantissa - 1
    ratio = excess / (2 + excess)
    square = ratio * ratio
    fourth = square * square
    series = square * _polynomial(_LOG_ODD, fourth) + fourth * _polynomial(_LOG_EVEN, fourth)
    half_square = 0.5 * excess * excess
    high, low = (exponent * part for part in _LOG_LN2)
    return high - (half_square - (ratio * (half_square + series) + low) - excess)


def _exponential(x: float) -> float:
    """Shibata's method: a Taylor series for a sixteenth of the reduced argument, then four squarings."""
    exponent = round(x * math.log2(math.e))
    small = reduce(lambda rest, part: _fused(-exponent, part, rest), _EXP_LN2, x) / 16
    terms = [1 / math.factorial(n) for n in range(8, 0, -1)]
    excess = small * reduce(lambda total, term: _fused(total, small, term), terms)
    for _ in range(3):
        excess *= excess + 2
    return _scaled(_fused(excess, excess + 2, 1), exponent)


def power(base: float, exponent: float) -> float:
    if base == 0 and exponent < 0:
        return quotient(1, math.pow(base, -exponent))
    if base in (0, 1) or math.isinf(base) or math.isinf(exponent):
        return math.pow(base, exponent)
    fraction, whole = math.modf(abs(exponent))
    if fraction and base < 0:
        return math.nan
    if abs(exponent) == 0.5:
        return math.sqrt(base) if exponent > 0 else 1 / math.sqrt(base)
    if fraction > 0.5:
        fraction, whole = fraction - 1, whole + 1
    # Repeated squaring, with the binary exponents kept apart so that nothing overflows on the way.
    product, scale = _exponential(fraction * logarithm(base)) if fraction else 1.0, 0
    factor, factor_scale = math.frexp(base)
    for bit in reversed(f"{int(whole):b}"):
        if bit == "1":
            product, scale = product * factor, scale + factor_scale
        factor, shift = math.frexp(factor * factor)
        factor_scale = 2 * factor_scale + shift
    return _scaled(product, scale) if exponent >= 0 else _scaled(1 / product, -scale)
