"""What both sides share: tensors, the arena, tables of algorithms, programs, and how each node is lowered."""
