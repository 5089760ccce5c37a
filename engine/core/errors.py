"""TensorFlow's error classes."""

from __future__ import annotations

from typing import Any

from engine.core.faults import Fault

OK = 0
CANCELLED = 1
UNKNOWN = 2
INVALID_ARGUMENT = 3
DEADLINE_EXCEEDED = 4
NOT_FOUND = 5
ALREADY_EXISTS = 6
PERMISSION_DENIED = 7
RESOURCE_EXHAUSTED = 8
FAILED_PRECONDITION = 9
ABORTED = 10
OUT_OF_RANGE = 11
UNIMPLEMENTED = 12
INTERNAL = 13
UNAVAILABLE = 14
DATA_LOSS = 15
UNAUTHENTICATED = 16


class OpError(Exception):
    """An op failed. The runtime fills in `op` and `operands`, so kernels need not."""

    error_code = UNKNOWN

    def __init__(
        self, node_def: Any = None, op: Any = None, message: str = "", error_code: int | None = None
    ) -> None:
        super().__init__(node_def, op, message)
        self.op = op
        self.message = message
        self.fault: Fault | None = None
        self.operands: tuple[Any, ...] = ()  # The values of `op.inputs` when it failed.
        if error_code is not None:
            self.error_code = error_code

    @property
    def node_def(self) -> Any:
        return self.args[0] if self.op is None else self.op.node_def

    def __str__(self) -> str:
        if self.op is None:
            return self.message
        return f"{self.message}\n\t [[node {self.op.name}]]"


class CancelledError(OpError):
    error_code = CANCELLED


class UnknownError(OpError):
    error_code = UNKNOWN


class InvalidArgumentError(OpError):
    error_code = INVALID_ARGUMENT


class DeadlineExceededError(OpError):
    error_code = DEADLINE_EXCEEDED


class NotFoundError(OpError):
    error_code = NOT_FOUND


class AlreadyExistsError(OpError):
    error_code = ALREADY_EXISTS


class PermissionDeniedError(OpError):
    error_code = PERMISSION_DENIED


class ResourceExhaustedError(OpError):
    error_code = RESOURCE_EXHAUSTED


class FailedPreconditionError(OpError):
    error_code = FAILED_PRECONDITION


class AbortedError(OpError):
    error_code = ABORTED


class OutOfRangeError(OpError):
    """An iterator, or a closed queue, has no more elements. It is how an input loop ends."""

    error_code = OUT_OF_RANGE


class UnimplementedError(OpError):
    error_code = UNIMPLEMENTED


class InternalError(OpError):
    error_code = INTERNAL


class UnavailableError(OpError):
    error_code = UNAVAILABLE


class DataLossError(OpError):
    error_code = DATA_LOSS


class UnauthenticatedError(OpError):
    error_code = UNAUTHENTICATED


class OperatorNotAllowedInGraphError(TypeError):
    """Python asked a symbolic tensor for its value."""


def invalid(message: str) -> InvalidArgumentError:
    """The error that kernels raise most."""
    return InvalidArgumentError(message=message)


def unsupported(what: str) -> UnimplementedError:
    """A refusal, by name, of something that TensorFlow can do and this engine cannot."""
    return UnimplementedError(message=f"{what} is not supported")
