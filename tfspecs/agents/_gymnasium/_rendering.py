"""Choosing the mode of a Gymnasium environment at each call of `render`, as gym did."""

from __future__ import annotations

import copy
import inspect
from collections.abc import Callable, Mapping
from typing import Any

from tfspecs._types import Array


def render(env: Any, mode: str, options: Mapping[str, object]) -> object:
    """Renders in `mode` if the environment offers it, and otherwise in its own mode."""
    inner, modes = env.unwrapped, list(env.metadata.get("render_modes", ()))
    if mode not in modes and env.render_mode is None:
        raise ValueError(f"{inner} cannot render as {mode!r}. Its modes are {modes}.")
    method, own_mode = _method(env, options), inner.render_mode
    if mode not in modes or mode == own_mode:
        return copy.copy(method(**options))
    if mode == "human" and hasattr(inner, "ale"):  # It opens its own window only when it is made.
        _show(inner.ale.getScreenRGB())
        return None
    inner.render_mode = mode
    try:
        return copy.copy(method(**options))
    finally:
        inner.render_mode = own_mode


def _method(env: Any, options: Mapping[str, object]) -> Callable[..., object]:
    """The outermost `render` that takes the options. Gymnasium's wrappers take none."""
    while True:
        try:
            inspect.signature(env.render).bind(**options)
            return env.render
        except TypeError:
            if env is env.unwrapped:
                raise TypeError(
                    f"The render() of {env} does not take {list(options)}."
                    " Gymnasium takes such options when the environment is made:"
                    " move them from render_kwargs to gym_kwargs."
                ) from None
        env = env.env


def _show(image: Array) -> None:
    import pygame

    frame = pygame.surfarray.make_surface(image.swapaxes(0, 1))
    window = pygame.display.get_surface()
    if window is None or window.get_size() != frame.get_size():
        window = pygame.display.set_mode(frame.get_size())
    window.blit(frame, (0, 0))
    pygame.event.pump()
    pygame.display.flip()
