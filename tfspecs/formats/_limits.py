"""The limits on a spec file of any format."""

MAX_BYTES = 64 * 2**20
MAX_FILE_DEPTH = 100
TOO_LARGE = f"the file is too large: the size limit is {MAX_BYTES // 2**20} MiB"
TOO_DEEP = f"the specs are too deep: a file's depth limit is {MAX_FILE_DEPTH} levels"
