"""Why a call to Kafka failed, and whether trying again can help."""

import logging
import re
import time
from typing import Any

from kafka import errors

from bn_batch.common.errors import InputError

_DENIALS = (
    errors.AuthorizationError,
    errors.SaslAuthenticationFailedError,
    errors.UnsupportedSaslMechanismError,
)
# The protocol forbids repeating the request after these, but new clients start afresh.
_CURED_BY_RECONNECTING = (
    errors.BrokerNotAvailableError,
    errors.CorruptRecordError,
    errors.DuplicateSequenceNumberError,
    errors.InvalidProducerEpochError,
    errors.InvalidProducerIdMappingError,
    errors.InvalidTxnStateError,
    errors.OffsetOutOfRangeError,
    errors.OperationNotAttemptedError,
    errors.OutOfOrderSequenceNumberError,
    errors.ProducerFencedError,
    errors.ReassignmentInProgressError,
    errors.RebalanceInProgressError,
    errors.TransactionAbortableError,
    errors.TransactionCoordinatorFencedError,
    errors.UnknownError,
    errors.UnknownProducerIdError,
)
_TLS_ERROR = re.compile(r"\[(SSL|X509)\b")


def is_denial(error: object) -> bool:
    return issubclass(_kind(error), _DENIALS)


def is_mistrust(cause: object) -> bool:
    """Whether a connection failed over certificates or credentials, here or at the broker."""
    ours = isinstance(cause, InputError) or type(cause).__module__.startswith("gssapi")
    return ours or is_denial(cause) or bool(_TLS_ERROR.search(str(cause)))


def is_lasting(error: object) -> bool:
    kind = _kind(error)
    if issubclass(kind, errors.BrokerResponseError):
        return not kind.retriable and not issubclass(kind, _CURED_BY_RECONNECTING)
    return issubclass(kind, errors.UnsupportedCodecError | errors.KafkaConfigurationError)


def _kind(error: object) -> Any:
    """The producer wraps some of the broker's errors in the text of a plain `KafkaError`."""
    quoted = type(error) is errors.KafkaError and re.search(r"\[Error (\d+)\]", str(error))
    return errors.for_code(int(quoted[1])) if quoted else type(error)


class _Causes(logging.Handler):
    """The client reports only a timeout when it cannot connect or keeps retrying. The cause is in its log."""

    def __init__(self) -> None:
        super().__init__()
        self._latest: tuple[float, object] = (0.0, None)

    def emit(self, record: logging.LogRecord) -> None:
        text, given = str(record.msg), record.args
        if not isinstance(given, tuple):
            return
        if text.startswith("Bootstrap connection to"):
            self.note(given[1])
        elif "Got error produce response" in text:
            meaning = getattr(getattr(errors, str(given[3]), None), "description", None) or ""
            self.note(f"{given[3]} on {getattr(given[1], 'topic', given[1])}. {meaning}".rstrip(". "))

    def note(self, cause: object) -> None:
        self._latest = (time.monotonic(), cause)

    def since(self, moment: float) -> object:
        when, cause = self._latest
        return cause if when >= moment else None


causes = _Causes()
for _logger in ("kafka.net.manager", "kafka.producer.sender"):
    logging.getLogger(_logger).addHandler(causes)
