"""Per net and shape: which layers are fused, where their values live, and the recorded pass."""
