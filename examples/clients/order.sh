#!/bin/sh
# Gets an ID, then places two orders, sending each twice.
set -eu
gateway=${1:-http://127.0.0.1:8080}

curl -fsS -H 'Accept: text/plain' "$gateway/id"

# A token is good once: the repeat gets 409 token_used.
token=$(curl -fsS -X POST -H 'Accept: text/plain' "$gateway/token")
curl -sS -X POST -H "Idempotency-Token: $token" "$gateway/demo/orders"
curl -sS -X POST -H "Idempotency-Token: $token" "$gateway/demo/orders"

# A key's repeat gets the first reply again, which makes --retry safe.
key=$(od -An -N16 -tx1 /dev/urandom | tr -d ' \n')
curl -fsS --retry 5 -H "Idempotency-Key: $key" -d item=tea "$gateway/demo/orders"
curl -fsS --retry 5 -H "Idempotency-Key: $key" -d item=tea "$gateway/demo/orders"
