# Installs and compiles the drivers into build/compat. The suite runs it, so they are never stale.

OUT := ../../build/compat
GO_VERSION := 1.26.8
GO_HOME := $(OUT)/go-$(GO_VERSION)
GO := env -u GOROOT CGO_ENABLED=0 $(GO_HOME)/bin/go -C drivers/go

.PHONY: all lint
.DELETE_ON_ERROR:

all: $(OUT)/go-driver $(OUT)/java/Driver.class $(OUT)/node/installed $(OUT)/venv/installed

lint: $(GO_HOME)/installed $(OUT)/node/installed
	! $(GO_HOME)/bin/gofmt -d drivers/go 2>&1 | grep .
	$(GO) vet
	cd drivers/node && NODE_PATH=../../$(OUT)/node/node_modules \
	  ../../$(OUT)/node/node_modules/.bin/eslint

# The clients need a newer Go than Debian's, which is too old to switch toolchains by itself. It
# can still fetch one as a module. That lacks its execute permissions and has go.mod renamed.
$(GO_HOME)/installed:
	rm -rf $(@D) && mkdir -p $(OUT)
	toolchain=golang.org/toolchain@v0.0.1-go$(GO_VERSION).linux-$$(go env GOARCH) && \
	  (cd / && go mod download $$toolchain) && \
	  cp -r --no-preserve=mode "$$(go env GOMODCACHE)/$$toolchain" $(@D)
	chmod +x $(@D)/bin/* $(@D)/pkg/tool/*/*
	cp $(@D)/src/_go.mod $(@D)/src/go.mod
	touch $@

$(OUT)/go-driver: $(wildcard drivers/go/*) $(GO_HOME)/installed
	$(GO) build -o ../../$@
	touch $@

$(OUT)/java/Driver.class: $(wildcard drivers/java/*) ../kafka
	javac -proc:none -cp "$$(../kafka classpath)" -d $(@D) drivers/java/*.java

$(OUT)/node/installed: drivers/node/package.json drivers/node/package-lock.json
	mkdir -p $(@D) && cp $^ $(@D)
	cd $(@D) && npm ci --ignore-scripts --no-audit --no-fund --loglevel=error
	touch $@

$(OUT)/venv/installed: drivers/python/requirements.txt
	python3 -m venv --clear $(@D)
	$(@D)/bin/pip install --quiet --requirement $<
	touch $@
