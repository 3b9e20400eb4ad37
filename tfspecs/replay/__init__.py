"""A checked replay store that needs only NumPy.

Integers and bools are cast where no value changes. A leaf of shape `[]`, such as a reward, also
takes float64, which is rounded to the spec's float. Any other float64 array needs a float64 spec.
Bounds are not checked when a step is added.

Memory is taken as the store fills, though Windows counts all of it against its limit at once. A
frame stack that does not continue the one before comes out as it went in, and only takes more room.
A leaf with a `None` dim is padded only to the longest item of its sample, and a step without items
may give `[]` for it. With a `tf.RaggedTensorSpec`, the rows inside one step may differ in length
too, and `add` takes a ragged tensor, an array or lists. The first sample after loading, or with a
new window length, may index all the steps. A store keeps indexes for 8 lengths, at 9 bytes a step
each.

One process uses a store. Send it the steps of other processes through a queue. A forked child gets
its own copy of a store in memory, with a random stream of its own, and a `ValueError` if it uses a
store in a directory. A signal handler may call `save` in the middle of any other call, and gets
whole steps. What it adds, updates or closes takes effect when the interrupted call ends.

While one store has a directory open, a second is refused. A directory does not keep the random
stream. To change its spec, `save` the store, and `load` it with `directory=` a new one. If
something goes wrong:

- When the disk is full, the call that adds raises an `OSError`, and the store stays whole.
- A file that is cut, missing or changed is a `ValueError` that names it. Each step has a checksum,
  so opening reads all the steps.
- After the process is killed, it opens with every step whose `add` had returned.
- After the machine crashes or restarts, it opens with the longest run of whole steps, and warns if
  others are dropped. Only `close()` and `save` wait for the disk. Outside Linux, any store that was
  not closed opens so.

A directory takes disk space as it fills, and on Windows all at once. A file system that copies on
write, such as Btrfs or ZFS, needs new room to overwrite a step, and cannot reserve it: when it is
full, the system ends the process, and the directory opens again with whole steps.

A `tf.train.Checkpoint` holds one copy of the store in memory while it is written or read, even of a
store on disk. `save` holds none. Both a checkpoint and a directory refuse new bounds that a stored
value exceeds. Files are little-endian, and big-endian machines are not supported.
"""

from tfspecs.replay._batch import Batch
from tfspecs.replay._n_step import NStepReturns, n_step_returns
from tfspecs.replay._store import Store
from tfspecs.replay._transitions import Transitions

__all__ = ["Batch", "NStepReturns", "Store", "Transitions", "n_step_returns"]
