"""What the checked buffers, the fast paths and the corrections of the uniform buffers share."""

EMPTY_BUFFER = "PyUniformReplayBuffer is empty: add items before sampling it"
