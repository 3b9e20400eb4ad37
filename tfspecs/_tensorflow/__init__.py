"""All access to TensorFlow, which is imported only when a feature needs it.

`tf` stands for the module, and imports it at the first use of an attribute. Code that must work
without TensorFlow recognises its objects through `classes`. `private` has every name that
TensorFlow does not make public.
"""

from tfspecs._tensorflow import classes, private
from tfspecs._tensorflow._autograph import pass_through, unconverted, with_autograph
from tfspecs._tensorflow._callbacks import callbacks
from tfspecs._tensorflow._checkpoints import GuardedRestore, SavedObject, save_instead
from tfspecs._tensorflow._direct_calls import (
    DirectCall,
    flush_summaries,
    has_soft_placement_set,
    has_strategy,
    is_plain_eager,
    variable_numpy,
)
from tfspecs._tensorflow._existing_traces import count_traces, find_trace, is_tf_function
from tfspecs._tensorflow._loading import (
    is_available,
    is_loaded,
    require_tensorflow,
    tf,
    when_loaded,
)
from tfspecs._tensorflow._tensors import (
    ARRAY_TYPES,
    executing_eagerly,
    is_compiling,
    is_tensor,
    tensor_if_array,
    to_tensor,
)
from tfspecs._tensorflow._trackable import (
    SIGNATURE_CHILD,
    Saveable,
    captured_objects,
    track_while_saving,
)

__all__ = [
    "ARRAY_TYPES",
    "SIGNATURE_CHILD",
    "DirectCall",
    "GuardedRestore",
    "Saveable",
    "SavedObject",
    "callbacks",
    "captured_objects",
    "classes",
    "count_traces",
    "executing_eagerly",
    "find_trace",
    "flush_summaries",
    "has_soft_placement_set",
    "has_strategy",
    "is_available",
    "is_compiling",
    "is_loaded",
    "is_plain_eager",
    "is_tensor",
    "is_tf_function",
    "pass_through",
    "private",
    "require_tensorflow",
    "save_instead",
    "tensor_if_array",
    "tf",
    "to_tensor",
    "track_while_saving",
    "unconverted",
    "variable_numpy",
    "when_loaded",
    "with_autograph",
]
