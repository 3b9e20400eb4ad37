"""Checking values against specs, explaining what differs, and repairing it."""

from tfspecs.checks._api import check, contains, explain, project
from tfspecs.checks._batched import is_batched_nested_tensors
from tfspecs.checks._conform import conform
from tfspecs.checks._report import Fault, Report, SpecError

__all__ = [
    "Fault",
    "Report",
    "SpecError",
    "check",
    "conform",
    "contains",
    "explain",
    "is_batched_nested_tensors",
    "project",
]
