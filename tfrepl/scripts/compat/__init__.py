"""What old scripts expect of Python, NumPy and SciPy."""
