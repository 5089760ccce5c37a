"""The owner of what a test's helpers open, such as shells. It is closed after each test."""

import contextlib

until_test_ends = contextlib.ExitStack()
