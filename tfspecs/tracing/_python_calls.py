"""Finding the ops that call back into Python, which a SavedModel cannot hold."""

from __future__ import annotations

from typing import Any

#: Such an op has only the number of its callback. In another process, that is some other one's.
_CALLERS = {
    "EagerPyFunc": "tf.py_function",
    "PyFunc": "tf.numpy_function",
    "PyFuncStateless": "tf.numpy_function",
}


def refuse_python_calls(concrete: Any, start: str) -> None:
    """Raises a ValueError if the graph, or any function or branch in it, has such an op."""
    graph = concrete.graph.as_graph_def()
    for nodes in (graph.node, *(function.node_def for function in graph.library.function)):
        for node in nodes:
            if node.op in _CALLERS:
                raise ValueError(
                    f"{start}: it calls {_CALLERS[node.op]} (the op {node.op}, named {node.name}),"
                    " and a SavedModel holds no Python code. Write that step with TensorFlow's ops."
                )
