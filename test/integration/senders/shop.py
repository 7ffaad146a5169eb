"""A Python service for opentelemetry-instrument to run. It makes the same calls as shop.cjs."""

import os
from uuid import uuid4

import requests
from opentelemetry import trace
from tenacity import Retrying, stop_after_attempt, wait_fixed


def job(name, method, path, make_headers=dict, retries=2):
    def send():
        url = os.environ["UPSTREAM_URL"] + path
        body = {"amount": 5} if method == "POST" else None
        requests.request(method, url, json=body, headers=make_headers()).raise_for_status()

    retrying = Retrying(stop=stop_after_attempt(retries + 1), wait=wait_fixed(0.3), retry_error_callback=lambda _: None)
    with trace.get_tracer("shop").start_as_current_span(name):
        retrying(send)


key = str(uuid4())
job("charge", "POST", "/charges")
job("refund", "POST", "/refunds", lambda: {"Idempotency-Key": key})
job("transfer", "POST", "/transfers", lambda: {"Idempotency-Key": str(uuid4())})
job("ship", "POST", "/shipments", retries=0)
job("quote", "GET", "/prices")
