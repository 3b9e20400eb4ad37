"""Guarded tracing: a call that the program makes eagerly runs as a graph, while that is the same.

Python does the same in two calls if all that it reads is the same. So a call goes through four
steps, which `_schedule` counts:

1. `_watch` sees which code an eager call runs, and `_bytecode` which names the program's lines use.
2. `_guard` collects all that this code can read. The next eager call must leave it unchanged.
3. `_graphs` traces the call, under the same watch.
4. Each later call runs the graph if the guard holds, and runs eagerly if it does not.

Whatever cannot be guarded is a `Refusal`, whose reason `tfspecs run --profile` shows.
"""
