"""A calibration's numbers and unobservable directions, as text."""

from __future__ import annotations

import math
from typing import Any

import numpy as np

from .fitting import Fit
from .pairs import BODY, LAG, LEVER, SCALE, WORLD


def decimals_for(sigma: float) -> int:
    return int(np.clip(1 - np.floor(np.log10(max(sigma, 1e-9))), 0, 9))


def with_sigma(values: Any, sigmas: Any) -> str:
    """Write each number to the second digit of its standard deviation.

    >>> with_sigma([0.09234, 1.5], [0.0012, math.inf])
    '0.0923 ± 0.0012, unknown'
    """
    texts = []
    for value, sigma in zip(np.ravel(values), np.ravel(sigmas), strict=True):
        digits = decimals_for(sigma)
        text = f"{round(value, digits) + 0.0:.{digits}f} ± {sigma:.{digits}f}"
        texts.append(text if sigma < math.inf else "unknown")
    return ", ".join(texts)


def undetermined_in_words(found: Fit, has_turns: bool) -> tuple[str, ...]:
    words, eye, unobservable = [], np.eye(14), found.unobservable / found.units[:, None]
    for what, along, part in [
        ("the body's turn", "about", found.frames.body.as_matrix() @ unobservable[BODY]),
        ("the lever arm", "along", unobservable[LEVER]),
    ]:
        axes, shares, _ = np.linalg.svd(part)
        axes = np.round(axes * np.sign(axes[abs(axes).argmax(0), range(3)]), 2).T + 0.0
        count = int((shares > 0.1).sum())
        if count == 1:
            words.append(f"{what} {along} the estimate's axis {axes[0].tolist()}")
        elif count:
            words.append(
                what + f", except {along} the estimate's axis {axes[2].tolist()}" * (count == 2)
            )
    names = {"the time offset": LAG, "the scale": SCALE}
    names |= {} if has_turns else {"the world's turn": WORLD}
    return *words, *(name for name, x in names.items() if np.isinf(found.sigma(eye[x])).any())
