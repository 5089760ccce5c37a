# Written by docs/list_api.py.
# ruff: noqa
# fmt: off
from typing import Any
from engine.core.errors import (ABORTED as ABORTED, ALREADY_EXISTS as ALREADY_EXISTS,
    AbortedError as AbortedError, AlreadyExistsError as AlreadyExistsError, CANCELLED as CANCELLED,
    CancelledError as CancelledError, DATA_LOSS as DATA_LOSS,
    DEADLINE_EXCEEDED as DEADLINE_EXCEEDED, DataLossError as DataLossError,
    DeadlineExceededError as DeadlineExceededError, FAILED_PRECONDITION as FAILED_PRECONDITION,
    FailedPreconditionError as FailedPreconditionError, INTERNAL as INTERNAL,
    INVALID_ARGUMENT as INVALID_ARGUMENT, InternalError as InternalError,
    InvalidArgumentError as InvalidArgumentError, NOT_FOUND as NOT_FOUND,
    NotFoundError as NotFoundError, OK as OK, OUT_OF_RANGE as OUT_OF_RANGE, OpError as OpError,
    OperatorNotAllowedInGraphError as OperatorNotAllowedInGraphError,
    OutOfRangeError as OutOfRangeError, PERMISSION_DENIED as PERMISSION_DENIED,
    PermissionDeniedError as PermissionDeniedError, RESOURCE_EXHAUSTED as RESOURCE_EXHAUSTED,
    ResourceExhaustedError as ResourceExhaustedError, UNAUTHENTICATED as UNAUTHENTICATED,
    UNAVAILABLE as UNAVAILABLE, UNIMPLEMENTED as UNIMPLEMENTED, UNKNOWN as UNKNOWN,
    UnauthenticatedError as UnauthenticatedError, UnavailableError as UnavailableError,
    UnimplementedError as UnimplementedError, UnknownError as UnknownError, invalid as invalid,
    unsupported as unsupported)
__all__ = ["ABORTED", "ALREADY_EXISTS", "AbortedError", "AlreadyExistsError", "CANCELLED",
    "CancelledError", "DATA_LOSS", "DEADLINE_EXCEEDED", "DataLossError", "DeadlineExceededError",
    "FAILED_PRECONDITION", "FailedPreconditionError", "INTERNAL", "INVALID_ARGUMENT",
    "InternalError", "InvalidArgumentError", "NOT_FOUND", "NotFoundError", "OK", "OUT_OF_RANGE",
    "OpError", "OperatorNotAllowedInGraphError", "OutOfRangeError", "PERMISSION_DENIED",
    "PermissionDeniedError", "RESOURCE_EXHAUSTED", "ResourceExhaustedError", "UNAUTHENTICATED",
    "UNAVAILABLE", "UNIMPLEMENTED", "UNKNOWN", "UnauthenticatedError", "UnavailableError",
    "UnimplementedError", "UnknownError", "invalid", "unsupported"]
