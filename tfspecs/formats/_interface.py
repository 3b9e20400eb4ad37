"""What the other packages of tfspecs may import from `formats`, besides its public names."""

from tfspecs.formats._directories import replacing_directory
from tfspecs.formats._file_formats import decode_text, specs_from_json, specs_to_json
from tfspecs.formats._files import EXPORT_SPECS_FILE, read_specs
from tfspecs.formats._gzip import gzip_pieces
from tfspecs.formats._json_leaves import encode_leaf
from tfspecs.formats._manifest import (
    MANIFEST_FILE,
    Manifest,
    PythonParameter,
    SavedTrace,
    read_manifest,
    write_manifest,
)
from tfspecs.formats._namedtuples import agents_class
from tfspecs.formats._pbtxt import ProtoDecoder, encode_proto, parse_pbtxt, write_pbtxt
from tfspecs.formats._record_specs import (
    SPEC_SUFFIX,
    RecordsNote,
    is_binary,
    read_note,
    record_spec_text,
    spec_file_of,
)
from tfspecs.formats._tfrecord import (
    FRAME_BYTES,
    HEADER_BYTES,
    MAX_RECORD_BYTES,
    DamageError,
    damage,
    framed,
    is_gzip,
    read_records,
    starts_with_example,
    starts_with_record,
)

__all__ = [
    "EXPORT_SPECS_FILE",
    "FRAME_BYTES",
    "HEADER_BYTES",
    "MANIFEST_FILE",
    "MAX_RECORD_BYTES",
    "SPEC_SUFFIX",
    "DamageError",
    "Manifest",
    "ProtoDecoder",
    "PythonParameter",
    "RecordsNote",
    "SavedTrace",
    "agents_class",
    "damage",
    "decode_text",
    "encode_leaf",
    "encode_proto",
    "framed",
    "gzip_pieces",
    "is_binary",
    "is_gzip",
    "parse_pbtxt",
    "read_manifest",
    "read_note",
    "read_records",
    "read_specs",
    "record_spec_text",
    "replacing_directory",
    "spec_file_of",
    "specs_from_json",
    "specs_to_json",
    "starts_with_example",
    "starts_with_record",
    "write_manifest",
    "write_pbtxt",
]
