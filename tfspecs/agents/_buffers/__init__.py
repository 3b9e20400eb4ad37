"""Replay buffers and observers: what the checked classes and the patches share."""
