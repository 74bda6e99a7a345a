"""The judge's tools for a kernel that is not an exercise. docs/workbench.md is the manual.

Only `operators` and `runners` import PyTorch, and only `on_gpu` imports CuPy.
"""
