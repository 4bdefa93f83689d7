"""Regions and pieces of their boundaries, as sets of points to draw from.

Every set is a list of patches, and a patch is an even map from the unit cube (`patch`). The three shapes supply
such maps (`bounds`, `ball`, `polygon`); unions, differences and conditions only cut them (`cut`).
"""

from .ball import Ball
from .bounds import Region
from .corners import Corner
from .polygon import Polygon
from .saving import rebuild
from .sets import Boundary, PointSet, Solid

__all__ = ["Ball", "Boundary", "Corner", "PointSet", "Polygon", "Region", "Solid", "rebuild"]
