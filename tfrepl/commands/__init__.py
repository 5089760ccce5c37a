"""The shell's commands, and the workspace that they act on.

A command is one function decorated with `declare.command`, in any module of this package.
"""
