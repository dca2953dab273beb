"""Reading data and stamps, and writing tables and models.

The extension tells a file's format. All but NumPy's need a package from the ``io``
extra. Nothing that is read can run code, and a file is written whole or not at all.
"""

from skshape.io._labels import read_labels
from skshape.io._models import load_model, save_model
from skshape.io._points import Points, read_points
from skshape.io._read import Stamps, read_array, read_stamps
from skshape.io._record import Record, read_data, read_record
from skshape.io._write import replacing, write_table

__all__ = [
    "Points",
    "Record",
    "Stamps",
    "load_model",
    "read_array",
    "read_data",
    "read_labels",
    "read_points",
    "read_record",
    "read_stamps",
    "replacing",
    "save_model",
    "write_table",
]
