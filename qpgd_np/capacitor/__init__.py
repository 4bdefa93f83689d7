"""The case study of the paper: the voltage of a capacitor plate from a few noisy probes."""
