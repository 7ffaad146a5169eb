import asyncio
import copy
import inspect
from dataclasses import dataclass
from decimal import Decimal
from typing import Any

import pytest
from pydantic import BaseModel
from retry_audit_guard import Context, Executed, Guard, GuardError, NotExecuted
from support import Proxy, lose_request, raises

SESSION = object()


def test_every_spelling_of_a_call_is_one_call(guard: Guard, key: str) -> None:
    ran: list[int] = []

    @guard.wrap(request_id=lambda reference, *_, **__: reference)
    def pay(order: str, cents: int, currency: str = "EUR", *, session: object = SESSION) -> str:
        """Pays an order."""
        ran.append(cents)
        return guard.context().idempotency_key

    results = {pay(key, 5), pay(cents=5, order=key), pay(key, 5, "eur".upper(), session=SESSION)}
    receipt = guard.receipt(key)
    assert receipt
    assert (ran, results, receipt.action) == ([5], {receipt.idempotency_key}, "pay")
    assert (pay.__doc__, next(iter(inspect.signature(pay).parameters))) == ("Pays an order.", "order")
    with raises("MISMATCH"):
        pay(key, 5, "USD")
    with raises("INVALID_INPUT"):
        guard.context()


def test_the_decorator_works_without_parentheses(guard: Guard, key: str) -> None:
    ran: list[int] = []

    @guard.wrap
    def pay(request_id: str, cents: int) -> int:
        ran.append(cents)
        return cents

    @guard.wrap
    async def refund(request_id: str, cents: int) -> int:
        ran.append(-cents)
        return -cents

    @guard.wrap
    def without_id(cents: int) -> None:
        ran.append(cents)

    assert pay(key, 5) == pay(key, 5) == 5
    assert asyncio.run(refund(f"{key}:back", 5)) == asyncio.run(refund(f"{key}:back", 5)) == -5
    with pytest.raises(GuardError, match="has no request id, so it ran nothing"):
        without_id(5)
    with pytest.raises(GuardError, match="wrap: expected a function"):
        guard.wrap("pay")  # type: ignore[call-overload]
    assert ran == [5, -5]


def test_self_and_cls_are_not_in_the_payload(guard: Guard, key: str) -> None:
    class Shop:
        @guard.wrap(store_payload=True)
        def pay(self, request_id: str, **details: int) -> int:
            return id(self)

        @classmethod
        @guard.wrap()
        def refund(cls, order: dict[str, str]) -> str:
            return cls.__name__

    first, second = Shop(), Shop()
    assert first.pay(key, cents=5) == second.pay(key, cents=5) == id(first)
    assert getattr(guard.receipt(key), "payload", None) == {"request_id": key, "details": {"cents": 5}}
    assert Shop.refund({"request_id": f"{key}:refund"}) == "Shop"


def test_async_calls_each_have_their_context(guard: Guard, key: str) -> None:
    @dataclass
    class Order:
        request_id: str

    @guard.wrap()
    async def pay(order: Order) -> str:
        await asyncio.sleep(0.01)
        return guard.context().request_id

    async def main() -> list[str]:
        return await asyncio.gather(*(pay(Order(each)) for each in ids))

    ids = [f"{key}:{number}" for number in range(5)]
    assert inspect.iscoroutinefunction(pay)
    assert asyncio.run(main()) == asyncio.run(main()) == ids


def test_an_error_is_pending_until_a_look_up_finds_it(guard: Guard, key: str) -> None:
    async def lookup(context: Context, request_id: str, cents: int) -> Executed:
        return Executed([context.attempt, cents])

    @guard.wrap(lookup=lookup)
    async def pay(request_id: str, cents: int = 5) -> list[int]:
        raise TimeoutError

    with raises("PENDING", "^Do not try again") as raised:
        asyncio.run(pay(key))
    assert isinstance(raised.value.__cause__, TimeoutError)
    assert asyncio.run(pay(key)) == [1, 5]


def test_not_executed_lets_it_run_again(guard: Guard, key: str) -> None:
    @guard.wrap()
    def pay(request_id: str) -> int:
        if guard.context().attempt == 1:
            raise NotExecuted("Declined.")
        return guard.context().attempt

    with pytest.raises(NotExecuted, match="Declined"):
        pay(key)
    assert pay(key) == 2


def test_a_gate_holds_it(guard: Guard, key: str) -> None:
    @guard.wrap(gate=lambda _, match: match)
    def pay(request_id: str, match: str | None) -> Any:
        return guard.context().outcome

    with raises("INVALID_INPUT", "^gate"):
        pay(key, None)
    with raises("BLOCKED"):
        pay(key, key)
    guard.decide(key, outcome=Decimal("100.0"))
    assert repr(pay(key, key)) == "Decimal('100')"


class Refund(BaseModel):
    amount: Decimal


def test_restore_rebuilds_a_replayed_result(guard: Guard, key: str) -> None:
    def refund(request_id: str) -> Refund:
        return Refund(amount=Decimal("1.10"))

    restored = guard.wrap(restore=Refund.model_validate)(refund)
    assert restored(key) == restored(key) == refund(key)
    with raises("RESULT_UNAVAILABLE", "has executed"):
        guard.wrap(restore=int)(refund)(key)


def test_a_result_that_was_not_kept_is_given_once(guard: Guard, key: str) -> None:
    pay = guard.wrap(action="pay")(lambda request_id: SESSION)
    assert pay(key) is SESSION
    with raises("RESULT_UNAVAILABLE", "unserialisable"):
        pay(key)


def test_a_result_that_was_not_recorded_is_on_the_error(proxy: Proxy, proxied: Guard, key: str) -> None:
    proxy.faults["settle"] = [lose_request] * 100
    with raises("PENDING", "^Do not try again") as raised:
        proxied.wrap(action="pay")(lambda request_id: "paid")(key)
    assert getattr(raised.value.receipt, "result", None) == "paid"


def test_a_wrong_call_claims_nothing(guard: Guard, key: str) -> None:
    pay: Any = guard.wrap(action="pay")(lambda order: pytest.fail("It ran."))
    with raises("INVALID_INPUT", "no request id"):
        pay(key)
    with pytest.raises(TypeError):
        pay({"request_id": key}, misspelt=1)
    assert guard.receipt(key) is None


def test_a_wrong_decoration_fails_at_once(guard: Guard) -> None:
    def generator() -> Any:
        yield

    async def lookup(_: Context) -> None:
        pass

    with raises("INVALID_INPUT", "generator"):
        guard.wrap()(generator)
    with raises("INVALID_INPUT", "^action"):
        guard.wrap()(lambda: 1)
    with raises("INVALID_INPUT", "^lookup"):
        guard.wrap(action="pay", lookup=lookup)(lambda: 1)


def test_a_tool_that_holds_a_guard_can_be_copied(guard: Guard, key: str) -> None:
    guard.gate(key)
    assert copy.deepcopy({"guard": guard})["guard"] is guard
