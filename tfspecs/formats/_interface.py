"""What the other packages of tfspecs may import from `formats`, besides its public names."""

from tfspecs.formats._atomic import replacing
from tfspecs.formats._file_formats import decode_text, specs_from_json, specs_to_json
from tfspecs.formats._files import read_specs
from tfspecs.formats._json_leaves import encode_leaf
from tfspecs.formats._namedtuples import agents_class
from tfspecs.formats._pbtxt import ProtoDecoder, encode_proto, parse_pbtxt, write_pbtxt

__all__ = [
    "ProtoDecoder",
    "agents_class",
    "decode_text",
    "encode_leaf",
    "encode_proto",
    "parse_pbtxt",
    "read_specs",
    "replacing",
    "specs_from_json",
    "specs_to_json",
    "write_pbtxt",
]
