"""Forms and layouts as the JSON of a checkpoint's index. Both versions have the same."""

from __future__ import annotations

import importlib
from collections.abc import Mapping, Sequence

import numpy as np

from tfspecs._types import Nest
from tfspecs.agents.local_reverb._layouts import ItemColumn, Layout, Piece, layout_for
from tfspecs.agents.local_reverb._leaves import PLAIN_DTYPES, Leaf
from tfspecs.agents.local_reverb._pools import StepForm, form_for

#: `dtype.name` imports a module, which a finalizer cannot do while Python shuts down.
_NAMES = {dtype: dtype.name for dtype in (*PLAIN_DTYPES, np.dtype(object))}


def encode_pool(form: StepForm, steps: int) -> object:
    leaves = [[_NAMES.get(dtype, dtype.type.__name__), shape] for dtype, shape in form.leaves]
    return {"steps": steps, "leaves": leaves}


def decode_form(pool: Nest) -> StepForm:
    if any(name == "bfloat16" for name, _ in pool["leaves"]):
        importlib.import_module("ml_dtypes")  # It tells NumPy that name.
    return form_for(tuple(Leaf(np.dtype(name), tuple(shape)) for name, shape in pool["leaves"]))


def encode_layout(layout: Layout, pools: Mapping[StepForm, int]) -> object:
    return [
        {"squeezed": squeezed, "pieces": [[pools[piece.form], *piece[1:]] for piece in pieces]}
        for pieces, squeezed in layout.columns
    ]


def decode_layout(saved: Nest, forms: Sequence[StepForm]) -> Layout:
    return layout_for(
        tuple(
            ItemColumn(tuple(Piece(forms[p], *rest) for p, *rest in x["pieces"]), x["squeezed"])
            for x in saved
        )
    )
