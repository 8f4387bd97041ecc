"""The built-in losses' gradients and curvatures in float32, compiled, and to the same bits on every CPU.

Each is imported at its first use, since Numba is slow to import. Rows go in blocks, and row i of each block adds
to lane i of a sum: that vectorises with the order fixed.
"""
