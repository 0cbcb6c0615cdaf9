"""The pieces in which naikan's Python module races the crates that it calls."""

from dataclasses import replace

import analysis_pieces
import pieces
from piece import Piece, within


def from_python(piece: Piece, side: str) -> Piece:
    return replace(piece, check=within(1e-6), peers={"naikan from Python": side})


ALL = {
    "python-jacobian": from_python(pieces.ALL["jacobian"], "with_naikan.jacobians"),
    "python-patch": from_python(analysis_pieces.ALL["patch"], "with_naikan.patch"),
}
