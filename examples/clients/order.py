"""Gets an ID, then places one order, sending it twice."""

import http.client
import json
import sys
import time
import uuid
from urllib.error import HTTPError
from urllib.request import Request, urlopen

gateway = sys.argv[1] if len(sys.argv) > 1 else "http://127.0.0.1:8080"


def post(path, data, key):
    """Every try carries the same key, so the write runs at most once."""
    headers = {"Content-Type": "application/json", "Idempotency-Key": key}
    request = Request(gateway + path, json.dumps(data).encode(), headers)
    for tries in range(1, 6):
        try:
            with urlopen(request, timeout=30) as reply:
                return json.load(reply)
        except HTTPError as reply:
            text = reply.read().decode(errors="replace")
            is_problem = reply.headers["Content-Type"] == "application/problem+json"
            code = is_problem and json.loads(text)["code"]
            again = reply.code in (429, 503) or code in ("in_progress", "upstream_unreachable")
            if not again or tries == 5:
                raise RuntimeError(f"{reply.code} {text}") from None
            wait = reply.headers.get("Retry-After", "")
            time.sleep(int(wait) if wait.isdigit() else 1)
        except (OSError, http.client.HTTPException):
            if tries == 5:
                raise
            time.sleep(1)


with urlopen(gateway + "/id", timeout=30) as reply:
    print(int(json.load(reply)["id"]))

key = str(uuid.uuid4())
print(json.dumps(post("/demo/orders", {"item": "tea"}, key)))
print(json.dumps(post("/demo/orders", {"item": "tea"}, key)))
