"""The values that options can take. The command lists them without importing NumPy."""

METHODS = ("svr", "mlp", "rbf")
KERNELS = ("gaussian", "polynomial", "sigmoid", "linear")
EFFORTS = ("normal", "best")
NOISES = ("book", "gaussian", "poisson")
DTYPES = ("uint8", "uint16", "float32")
