"""What the other packages of tfspecs may import from `formats`, besides its public names."""

from tfspecs.formats._common import agents_class
from tfspecs.formats._files import decode_text
from tfspecs.formats._pbtxt import ProtoDecoder, encode_proto, parse_pbtxt, write_pbtxt

__all__ = [
    "ProtoDecoder",
    "agents_class",
    "decode_text",
    "encode_proto",
    "parse_pbtxt",
    "write_pbtxt",
]
