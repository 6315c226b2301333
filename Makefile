VERSION ?= $(shell git describe --tags --always --dirty 2>/dev/null || echo devel)
TARGETS ?= linux/amd64 linux/arm64 darwin/amd64 darwin/arm64 windows/amd64 windows/arm64
BENCH ?= Ratios|Growth
NESTED := $(patsubst %/go.mod,%,$(wildcard tests/*/go.mod examples/*/go.mod))
each = for module in $(1); do echo "== $$module"; (cd $$module && $(2)) || exit 1; done

.PHONY: build test test-nested lint fuzz bench release

build:
	go build -o idgate .

test: test-nested
	go test ./...

test-nested:
	@$(call each,$(NESTED),go test ./...)

lint:
	@$(call each,. $(NESTED),go build -o /dev/null ./... && go vet ./... && go mod tidy -diff && golangci-lint run ./...)

fuzz:
	@grep -rHo --include='*_test.go' '^func Fuzz[A-Za-z]*' . | while IFS=': ' read -r file _ name; do \
		go test "$$(dirname $$file)" -run '^$$' -fuzz "^$$name\$$" -fuzztime 10s || exit 1; done

bench:
	cd tests/bench && go test -run '^$$' -bench '$(BENCH)' -benchtime 1x -timeout 1h $(ARGS)

release:
	deploy/release.sh $(VERSION) $(TARGETS)
