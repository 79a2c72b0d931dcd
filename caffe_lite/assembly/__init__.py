"""A net's parts, put together: its wiring, its stored weights, its batches and its pickled state."""
