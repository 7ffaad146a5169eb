"""The client's public face."""

import builtins
import getpass
import os
import ssl
from collections.abc import Awaitable, Callable
from typing import Any, ParamSpec, final, overload
from urllib.parse import urlencode

from ._answers import field_of, read_gate, read_receipt
from ._call import Call
from ._connections import Connections
from ._errors import GuardError, invalid
from ._identity import checked_name
from ._keep_result import keep_result
from ._request import Request, Settings, check_function, checked_ms
from ._server import Server, given, path_of
from ._span import call_span, load_tracing
from ._steps import drive, drive_async
from ._types import (
    NOT_GIVEN,
    AsyncLookup,
    Context,
    Execution,
    Gate,
    Lookup,
    LookupAnswer,
    Policy,
    Receipt,
    Redact,
    Result,
    Status,
)
from ._values import EVIDENCE_BYTES, encode_argument
from ._wrap import WrapOptions, current_context, wrap

_Parameters = ParamSpec("_Parameters")

_DEFAULT_URL = "http://127.0.0.1:4320"
# The server answers a prune only when it has been through the whole store.
_PRUNE_SECONDS = 3600


def _current_user() -> str | None:
    """A container's user may have no name."""
    try:
        return getpass.getuser()
    except (ImportError, KeyError, OSError):
        return None


@final
class Guard:
    """Dispatches a request id at most once, until recorded evidence says that it did not execute.

    It connects on its first call, and can be shared by threads, event loops and forked processes.
    """

    def __init__(
        self,
        url: str | None = None,
        *,
        token: str | None = None,
        operator_token: str | None = None,
        ssl_context: ssl.SSLContext | None = None,
        timeout_ms: float = 10_000,
        recording_ms: float = 10_000,
        deadline_ms: float = 60_000,
        settling_ms: float = 60_000,
        store_payload: bool = False,
        redact: Redact | None = None,
    ) -> None:
        """The first three default to RETRY_AUDIT_GUARD_URL, _TOKEN and _OPERATOR_TOKEN.

        `timeout_ms` limits each wait for the server, and `recording_ms` is how long an outcome is sent again.
        """
        self._server = Server(
            Connections(os.environ.get("RETRY_AUDIT_GUARD_URL", _DEFAULT_URL) if url is None else url, ssl_context),
            os.environ.get("RETRY_AUDIT_GUARD_TOKEN") if token is None else token,
            os.environ.get("RETRY_AUDIT_GUARD_OPERATOR_TOKEN") if operator_token is None else operator_token,
            checked_ms("timeout_ms", timeout_ms) / 1000,
        )
        self._patience = checked_ms("recording_ms", recording_ms, may_be_zero=True) / 1000
        self._settings = Settings(deadline_ms, settling_ms, store_payload, redact)
        load_tracing()

    def execute(
        self,
        *,
        request_id: str,
        action: str,
        run: Callable[[Context], Result],
        payload: object = None,
        gate: str | None = None,
        lookup: Lookup | None = None,
        deadline_ms: float | None = None,
        settling_ms: float | None = None,
        store_payload: bool | None = None,
        redact: Redact | None = None,
    ) -> Execution[Result]:
        """Claims the id durably, calls `run`, and stores its result. A later call gets the receipt and runs nothing.

        If `run` raises, the receipt is `pending`: the effect may have happened. If the call raises a GuardError,
        it executed nothing.
        """
        settings = self._settings.but(deadline_ms, settling_ms, store_payload, redact)
        return self._execute(Request(request_id, action, run, payload, gate, lookup, settings))

    async def execute_async(
        self,
        *,
        request_id: str,
        action: str,
        run: Callable[[Context], Awaitable[Result]],
        payload: object = None,
        gate: str | None = None,
        lookup: AsyncLookup | None = None,
        deadline_ms: float | None = None,
        settling_ms: float | None = None,
        store_payload: bool | None = None,
        redact: Redact | None = None,
    ) -> Execution[Result]:
        """`execute` for asyncio. A cancellation leaves the id pending, unless `run` had returned."""
        settings = self._settings.but(deadline_ms, settling_ms, store_payload, redact)
        return await self._execute_async(Request(request_id, action, run, payload, gate, lookup, settings))

    @overload
    def wrap(self, function: Callable[_Parameters, Result], /) -> Callable[_Parameters, Result]: ...

    @overload
    def wrap(
        self,
        /,
        *,
        action: str | None = None,
        request_id: Callable[..., str] | None = None,
        payload: Callable[..., object] | None = None,
        gate: str | Callable[..., str] | None = None,
        lookup: Callable[..., LookupAnswer | Awaitable[LookupAnswer]] | None = None,
        restore: Callable[[Any], object] | None = None,
        deadline_ms: float | None = None,
        settling_ms: float | None = None,
        store_payload: bool | None = None,
        redact: Redact | None = None,
    ) -> Callable[[Callable[_Parameters, Result]], Callable[_Parameters, Result]]: ...

    def wrap(
        self,
        function: Callable[..., Any] | None = None,
        /,
        *,
        action: str | None = None,
        request_id: Callable[..., str] | None = None,
        payload: Callable[..., object] | None = None,
        gate: str | Callable[..., str] | None = None,
        lookup: Callable[..., LookupAnswer | Awaitable[LookupAnswer]] | None = None,
        restore: Callable[[Any], object] | None = None,
        deadline_ms: float | None = None,
        settling_ms: float | None = None,
        store_payload: bool | None = None,
        redact: Redact | None = None,
    ) -> Callable[..., Any]:
        """A decorator for a plain or async function, which keeps its parameters and its result.

        `request_id`, `payload` and `gate` get the call's arguments, and `lookup` gets the context before them.
        `restore` rebuilds a replayed result. Where there is no result to return, the function raises a GuardError
        whose message tells a model not to try again. Without options, the parentheses may be left out.
        """
        settings = self._settings.but(deadline_ms, settling_ms, store_payload, redact)
        options = WrapOptions(action, request_id, payload, gate, lookup, restore, settings)
        if function is not None:
            return wrap(function, options, self._execute, self._execute_async)
        return lambda decorated: wrap(decorated, options, self._execute, self._execute_async)

    def context(self) -> Context:
        """The idempotency key and the deadline, for use inside a wrapped function."""
        return current_context()

    def receipt(self, request_id: str) -> Receipt | None:
        """A receipt and its history, or None for an id that was never used."""
        try:
            return self._open().receipt(request_id)
        except GuardError as error:
            if error.code == "GUARD_UNKNOWN_REQUEST":
                return None
            raise

    def signal(
        self, gate: str, *, source: str, outcome: object, evidence: object = None, policy: Policy | None = None
    ) -> Gate:
        """Records a source's vote on a gate's outcome, in place of any earlier vote of that source."""
        if policy is not None and not isinstance(policy, Policy):
            raise invalid("policy: expected a Policy")
        body = given(source=source, policy=vars(policy) if policy else None) | _verdict(outcome, evidence)
        return self._open().send(path_of("signal", gate, "gate"), body, read_gate)

    def gate(self, gate: str) -> Gate:
        """A gate and its history. One that has had no signal is OPEN."""
        return self._open().send(path_of("gates", gate, "gate"), None, read_gate)

    def decide(self, gate: str, *, outcome: object, evidence: object = None) -> Gate:
        """Makes a gate FINAL with this outcome, whatever the votes. For operators."""
        path = path_of("decide", gate, "gate")
        return self._open().send(path, _verdict(outcome, evidence), read_gate, as_operator=True)

    def reconcile(
        self,
        request_id: str,
        *,
        executed: bool,
        evidence: object,
        result: object = NOT_GIVEN,
        attempt: int | None = None,
        operator: str | None = None,
    ) -> Receipt:
        """Settles a pending id, or releases it to run again, on evidence that goes into its history. For operators.

        With `attempt`, the call is refused if another attempt has begun since.
        """
        path, redact = path_of("reconcile", request_id), self._settings.redact
        body = given(
            executed=executed,
            evidence=encode_argument("evidence", evidence, EVIDENCE_BYTES),
            attempt=attempt,
            operator=_current_user() if operator is None else operator,
        )
        if executed and result is not NOT_GIVEN:
            if redact:
                check_function("redact", redact, may_be_async=False)
            # The route takes no reason for a missing result, so the receipt then says `not-given`.
            body |= {name: value for name, value in drive(keep_result(result, redact)).items() if name == "result"}
        with call_span() as span:
            after, request_hash = self._open().send(
                path, body, lambda answer: (read_receipt(answer), answer.get("request_hash")), as_operator=True
            )
            span.note_action(after.action)
            span.note(request=request_hash, status=after.status, released=after.status == "released" or None)
        return after

    def list(
        self,
        *,
        status: Status | None = None,
        action: str | None = None,
        conflict: bool = False,
        older_than_ms: float | None = None,
        after: str | None = None,
        limit: int | None = None,
    ) -> builtins.list[Receipt]:
        """Receipts in the order of their ids: all of them, or the first `limit` after the id `after`. For operators."""
        if older_than_ms is not None:
            older_than_ms = int(checked_ms("older_than_ms", older_than_ms, may_be_zero=True, most=10**15 - 1))
        names = {field: checked_name(field, name) for field, name in given(action=action, after=after).items()}
        query = given(status=status, conflict="true" if conflict else None, older_than_ms=older_than_ms, limit=limit)
        receipts: builtins.list[Receipt] = []
        while True:
            page, next_after = self._open().send(
                f"/receipts?{urlencode(query | names)}",
                None,
                lambda answer: ([read_receipt(each) for each in answer["receipts"]], answer.get("next_after")),
                as_operator=True,
            )
            receipts += page
            if limit is not None or next_after is None:
                return receipts
            names["after"] = next_after

    def prune(self, *, older_than_ms: float, dry_run: bool = False) -> int:
        """Cuts old settled receipts down to tombstones, which still refuse their ids. For operators."""
        return self._open().send(
            "/prune",
            {"older_than_ms": older_than_ms, "dry_run": dry_run},
            lambda answer: field_of(answer, "pruned", int),
            as_operator=True,
            least_timeout=_PRUNE_SECONDS,
        )

    def close(self) -> None:
        """Refuses new calls and closes idle connections. A call in flight still records its outcome."""
        self._server.connections.close()

    def __enter__(self) -> "Guard":
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def __deepcopy__(self, _: object) -> "Guard":
        # Agent frameworks copy their tools, and a socket cannot be copied.
        return self

    def _open(self) -> Server:
        if self._server.connections.is_closed:
            raise GuardError("GUARD_CLOSED", "The guard is closed. This call ran nothing.")
        return self._server

    def _execute(self, request: Request) -> Execution[Any]:
        request.check_functions(may_be_async=False)
        call = Call(self._open(), request, self._patience)
        with call_span(call.action) as span:
            return drive(call.steps(span))

    async def _execute_async(self, request: Request) -> Execution[Any]:
        request.check_functions(may_be_async=True)
        call = Call(self._open(), request, self._patience)
        with call_span(call.action) as span:
            return await drive_async(call.steps(span), self._server.connections)


def _verdict(outcome: object, evidence: object) -> dict[str, Any]:
    return given(
        outcome=encode_argument("outcome", outcome, canonical=True),
        evidence=encode_argument("evidence", evidence, EVIDENCE_BYTES),
    )
