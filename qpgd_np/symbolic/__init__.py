"""Equations and regions written in SymPy, compiled into the numeric terms of `qpgd_np.pinn`."""
