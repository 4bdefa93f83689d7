"""The multilayer perceptron and its Numba kernels. It knows no equation and no optimizer."""
