"""`Net.quantize`: measures which layers int8 speeds up without spoiling the answer."""
