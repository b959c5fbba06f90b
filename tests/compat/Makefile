# Installs and compiles the drivers into build/compat. The suite runs it, so they are never stale.

OUT := ../../build/compat
GO_VERSION := 1.26.8
# The installed Go if it accepts go.mod, or else the one below.
GO := $(shell go -C drivers/go list -m >/dev/null 2>&1 && command -v go || echo $(OUT)/go/bin/go)

.PHONY: all lint
.DELETE_ON_ERROR:

all: $(OUT)/go-driver $(OUT)/java/Driver.class $(OUT)/node/installed $(OUT)/venv/installed

# `go vet` and javac's warnings need the clients' code, so they are part of the build instead.
lint: $(OUT)/node/installed
	! gofmt -d drivers/go 2>&1 | grep .
	cd drivers/node && export NODE_PATH=../../$(OUT)/node/node_modules && $$NODE_PATH/.bin/eslint

# Debian's Go is too old to switch toolchains by itself, but can fetch one as a module. That lacks
# its execute permissions and has go.mod renamed.
$(OUT)/go/bin/go:
	rm -rf $(OUT)/go && mkdir -p $(OUT)
	toolchain=golang.org/toolchain@v0.0.1-go$(GO_VERSION).linux-$$(go env GOARCH) && \
	  (cd / && go mod download $$toolchain) && \
	  cp -r --no-preserve=mode "$$(go env GOMODCACHE)/$$toolchain" $(OUT)/go
	chmod +x $@ $(OUT)/go/pkg/tool/*/*
	cp $(OUT)/go/src/_go.mod $(OUT)/go/src/go.mod

$(OUT)/go-driver: export CGO_ENABLED := 0
$(OUT)/go-driver: $(wildcard drivers/go/*) $(GO)
	env -u GOROOT $(GO) -C drivers/go vet
	env -u GOROOT $(GO) -C drivers/go build -o ../../$@
	touch $@

$(OUT)/java/Driver.class: $(wildcard drivers/java/*) ../kafka
	javac -proc:none -Xlint:all,-path -Werror -cp "$$(../kafka classpath)" -d $(@D) drivers/java/*.java

$(OUT)/node/installed: drivers/node/package.json drivers/node/package-lock.json
	mkdir -p $(@D) && cp $^ $(@D)
	cd $(@D) && npm ci --ignore-scripts --no-audit --no-fund --loglevel=error
	touch $@

$(OUT)/venv/installed: drivers/python/requirements.txt
	python3 -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet --requirement $<
	touch $@
