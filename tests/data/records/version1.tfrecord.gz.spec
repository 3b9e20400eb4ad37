{
  "format": "tfspecs",
  "version": 2,
  "records": {"version": 1, "count": 1},
  "specs": {"dict": [
    ["a/b", {"tensor": {"dtype": "uint64", "shape": []}}],
    ["a", {"dict": [
      ["b", {"tensor": {"dtype": "float32", "shape": [null]}}]
    ]}],
    ["grid", {"tensor": {"dtype": "int16", "shape": [null, null]}}],
    ["rows", {"ragged": {"dtype": "string", "shape": [null, null], "ragged_rank": 1, "row_splits_dtype": "int64"}}]
  ]}
}
