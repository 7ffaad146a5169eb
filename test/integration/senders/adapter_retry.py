"""A write that urllib3 retries by itself, below the instrumentation."""

import os

import requests
from opentelemetry import trace
from requests.adapters import HTTPAdapter
from urllib3 import Retry

session = requests.Session()
session.mount("http://", HTTPAdapter(max_retries=Retry(total=2, status_forcelist=[502], allowed_methods=["POST"])))
with trace.get_tracer("shop").start_as_current_span("charge"):
    session.post(os.environ["UPSTREAM_URL"] + "/charges", json={"amount": 5}).raise_for_status()
