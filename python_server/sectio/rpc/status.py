"""The status and the one line that a failed call ends with."""

import errno
import logging
import traceback

import torch
from grpc import StatusCode

from sectio.errors import ResourceError, SectioError
from sectio.rpc.wire import sectio_pb2 as wire
from sectio.version import __version__

# Statuses travel in a header, and gRPC drops a long one.
LONGEST_DESCRIPTION = 600

log = logging.getLogger(__name__)


class CallError(SectioError):
    """Ends a call with a status of its own. Any other SectioError is the client's invalid argument."""

    def __init__(self, code: StatusCode, message: str) -> None:
        super().__init__(message)
        self.code = code


def check_protocol(protocol: int) -> None:
    if protocol != wire.PROTOCOL_VERSION:
        older = "client" if protocol < wire.PROTOCOL_VERSION else "server"
        raise CallError(
            StatusCode.FAILED_PRECONDITION,
            f"The versions differ: the server (Sectio {__version__}) speaks protocol {wire.PROTOCOL_VERSION}, "
            f"and the client {protocol}. Update the {older}.",
        )


def status_of(error: Exception) -> tuple[StatusCode, str]:
    if isinstance(error, CallError):
        return error.code, _one_line(error)
    if isinstance(error, ResourceError):
        return StatusCode.RESOURCE_EXHAUSTED, _one_line(error)
    if isinstance(error, SectioError):
        return StatusCode.INVALID_ARGUMENT, _one_line(error)
    if isinstance(error, MemoryError | torch.OutOfMemoryError):
        return StatusCode.RESOURCE_EXHAUSTED, "The server ran out of memory. Try again, or choose another device."
    if isinstance(error, OSError) and error.errno in (errno.ENOSPC, errno.EDQUOT):
        return StatusCode.RESOURCE_EXHAUSTED, "The server's disk is full. Free some space, and try again."
    # The error's own text could quote a client's data, so the log gets only its type and place.
    log.error("%s at\n%s", type(error).__name__, "".join(traceback.format_tb(error.__traceback__)).rstrip())
    return StatusCode.INTERNAL, f"The server failed with {type(error).__name__}. Its log says where."


def _one_line(error: Exception) -> str:
    return " ".join(str(error).split())[:LONGEST_DESCRIPTION]
