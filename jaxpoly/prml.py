"""The running example of Bishop's *Pattern Recognition and Machine Learning* (2006).

`POINTS` is (x, t), the ten noisy samples of sin 2πx in Figure 1.2. `CONVENTION` holds the settings
under which a fit minimises eq. 1.4, ½ Σ (y(xₙ, w) − tₙ)² + ½ λ‖w‖²: w multiplies raw powers of x,
and λ shrinks w₀ too. Here is the cubic of Table 1.1:

>>> import jaxpoly as jp
>>> jp.fit(*jp.prml.POINTS, 3, **jp.prml.CONVENTION).coef.round(2).tolist()
[0.31, 7.99, -25.43, 17.37]
"""

from typing import Any

import numpy as np

__all__ = ["CONVENTION", "POINTS"]

_x = np.linspace(0, 1, 10)
_t = np.array(
    [0.349486, 0.830839, 1.007332, 0.971507, 0.133066,
     0.166823, -0.848307, -0.445686, -0.563567, 0.261502]
)  # fmt: skip
_x.flags.writeable = _t.flags.writeable = False  # or `t += noise` would change the book

POINTS = (_x, _t)
CONVENTION: dict[str, Any] = {"basis": "monomial", "penalize_intercept": True}
