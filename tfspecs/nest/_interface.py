"""What the other packages of tfspecs may import from `nest`, besides its public names."""

from tfspecs.nest._alike import flatten_all
from tfspecs.nest._composite import HasViews, draw
from tfspecs.nest._equality import is_equal
from tfspecs.nest._errors import map_flat, map_leaves, with_path
from tfspecs.nest._keras_tree import register_with_keras
from tfspecs.nest._kinds import Kind, declare, kind_of
from tfspecs.nest._lookup import PathParser, lookup, unknown_path
from tfspecs.nest._paths import index_named, join_path, listing, nearest, shorten, show_path
from tfspecs.nest._rebuild import rebuild
from tfspecs.nest._records import record_class
from tfspecs.nest._structure import (
    are_alike,
    container_kinds,
    flatten_with_structure,
    is_cached,
    require_same_structure,
    without_wrappers,
)
from tfspecs.nest._tf_nest import components, is_composite
from tfspecs.nest._walk import check_depth, containers, in_flatten_order, walk

__all__ = [
    "HasViews",
    "Kind",
    "PathParser",
    "are_alike",
    "check_depth",
    "components",
    "container_kinds",
    "containers",
    "declare",
    "draw",
    "flatten_all",
    "flatten_with_structure",
    "in_flatten_order",
    "index_named",
    "is_cached",
    "is_composite",
    "is_equal",
    "join_path",
    "kind_of",
    "listing",
    "lookup",
    "map_flat",
    "map_leaves",
    "nearest",
    "rebuild",
    "record_class",
    "register_with_keras",
    "require_same_structure",
    "shorten",
    "show_path",
    "unknown_path",
    "walk",
    "with_path",
    "without_wrappers",
]
