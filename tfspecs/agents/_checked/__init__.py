"""The checked policy, buffers and observers that `tfspecs.agents` offers."""
