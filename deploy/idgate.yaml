# Each key is a flag of idgate --help. The epoch cannot change after the first ID.
listen: 127.0.0.1:8080
epoch: 2026-01-01
redis:
  - redis://127.0.0.1:6379
