"""Turns the data that commands return into screens and JSON.

Each module holds one family of results with its `@renderer` functions; see `registry`.
"""
