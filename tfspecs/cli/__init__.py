"""The command line. `_commands/` has one file for each command.

`show`, `diff` and `check` take `--json`, which prints for scripts, and `--select PATH`, which takes
a part of the specs. They need TensorFlow only for pbtxt, to check records, and for a leaf that no
`ArraySpec` can describe. Colour and progress bars appear only on a terminal, and `NO_COLOR` turns
colour off. TensorFlow's log lines are left out, except fatal ones; `TF_CPP_MIN_LOG_LEVEL=0` shows
them all.

`show` counts the bytes of a policy's state apart. For several files of records, it draws the first
one's spec and says if others differ.

`check` has `--outer-rank N`, `--no-bounds` and `--allow-extra`, with which a key that has no spec
is not read. For a saved policy, it uses `collect_data_spec`. It never unpickles.

`diff` compares bounds exactly. `--select-a PATH` and `--select-b PATH` take a part of one file
only, and `--rename OLD NEW` may be repeated. The last line has the `renames` and `defaults` that
read the old data. Each default in it is only an example: the allowed number nearest to zero, or
`...` if no one number will do. Old data does not fit if a leaf is gone, has another dtype or shape,
has narrower bounds, or has a new mask or one-hot form. Each such leaf is listed. With `--json`,
`old_data` has `fits`, `defaults`, `renames` and `obstacles`. The exit status says only whether the
specs differ.

>>> old = {"pos": tfspecs.ArraySpec([2], np.float32)}
>>> tfspecs.save(old, "old.json")
>>> new = {"xy": old["pos"], "gear": tfspecs.BoundedArraySpec([], np.int32, 1, 5)}
>>> tfspecs.save(new, "new.json")
>>> main("diff old.json new.json --rename pos xy".split())
- pos  removed  float32 [2]
+ gear  added  int32 []
+ xy  added  float32 [2]
old data fits the new spec, with renames={'pos': 'xy'}, defaults={'gear': 1}
1

`doctor --json` prints one object with these keys:

- `ok`: whether `problems` is empty.
- `versions`: each package's version, or `null`.
- `repairs`: a list of objects with `name` and `reason`.
- `reverb`: `"real"` or `"local"`.
- `problems`: a list of texts; each ends in `Run: ` and its command, if one cures it.
"""

from tfspecs.cli._main import main

__all__ = ["main"]
