"""The shell's commands.

A command is one function decorated with `declare.command`, in any module of this package.
"""
