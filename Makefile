# `make demo` and `make test` are the two to know. Everything built goes under target/.
PREFIX ?= /usr/local
TARGET := $(or $(CARGO_TARGET_DIR),target)
RELEASE := $(TARGET)/release
STAGE := $(abspath $(TARGET)/stage)
DIST := $(abspath $(TARGET)/dist)
VENV := $(TARGET)/venv
VERSION := $(shell sed -n 's/^version = "\(.*\)"/\1/p' Cargo.toml)
WARNINGS := -Wall -Wextra -Werror
LINK := -I"$(STAGE)/include" -L"$(STAGE)/lib" -llaggard -Wl,-rpath,"$(STAGE)/lib"
# Left to the shell, since make expands a whole recipe before its first line installs MPICH.
MPI_HEADERS := $$(mpicc.mpich -show | tr ' ' '\n' | grep '^-I')
NVTX_HEADERS = -isystem $(VENV)/lib/python3*/site-packages/nvidia/*/include
KERNEL_HEADERS := -isystem /usr/include/trilinos -Itests/programs/raja
# Empty where hwloc 2 is missing: the topology then comes from sysfs alone.
HWLOC = $(shell pkg-config --atleast-version=2 hwloc 2>/dev/null && echo laggard-hwloc)
PRODUCT := --locked --no-default-features --features laggard-cli/mimalloc -p laggard-cli -p laggard-c -p laggard-mpi -p laggard-heap -p laggard-posix -p laggard-state -p laggard-tune
ARM := $(abspath $(TARGET)/arm)
ARM_CARGO := RUSTC="$(ARM)/rust/bin/rustc" CARGO_TARGET_DIR="$(ARM)" CARGO_BUILD_TARGET=aarch64-unknown-linux-gnu \
    CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_LINKER=aarch64-linux-gnu-gcc CARGO_TARGET_X86_64_UNKNOWN_LINUX_GNU_LINKER=cc \
    CARGO_TARGET_AARCH64_UNKNOWN_LINUX_GNU_RUNNER="qemu-aarch64 -L $(ARM)/root" "$(ARM)/rust/bin/cargo"
PAGE := analysis/render/page
PYTHON_SOURCES := bindings/python/laggard packaging/wheel.py $(wildcard examples/*.py benches/*.py benches/*/*.py)
FORTRAN := $(shell command -v gfortran)
MODULE := $(if $(FORTRAN),$(RELEASE)/laggard.mod $(RELEASE)/laggard_state.mod)
PYTEST := $(VENV)/bin/pytest tests -raR --prefix="$(STAGE)" --libomps="$(abspath $(TARGET)/libomp)" \
    --newest="$(abspath $(TARGET)/newest)"

.PHONY: build install dist wheel stage demo test-tools test test-full arm arm-check soak fuzz lint lint-page bench header docs clean
.NOTPARALLEL:

build:
	@.ci/packages --check build
	cargo build --release $(PRODUCT)
	$(if $(HWLOC),cargo build --release --locked -p $(HWLOC))
	@$(MAKE) --no-print-directory $(RELEASE)/static/liblaggard.a $(MODULE)

$(RELEASE)/static/liblaggard.a: $(RELEASE)/liblaggard.a $(wildcard bindings/c/static/*)
	@CC="$(CC)" LD="$(LD)" AR="$(AR)" bindings/c/static/build $(RELEASE) $(@D)

# Only the compiler that wrote a module can read it, so its source is installed too.
$(RELEASE)/%.mod: bindings/fortran/%.f90
	$(FORTRAN) -fsyntax-only -J$(@D) $< && touch $@

install: build
	@set -e; to="$(DESTDIR)$(PREFIX)"; case "$$to" in "~/"*) to="$$HOME/$${to#??}";; esac; \
	install -D -t "$$to/bin" $(RELEASE)/laggard; \
	$(if $(HWLOC),install -D -t "$$to/libexec" $(RELEASE)/$(HWLOC);) \
	install -D -t "$$to/lib" $(RELEASE)/liblaggard.so $(RELEASE)/liblaggard_mpi.so $(RELEASE)/liblaggard_io.so $(RELEASE)/liblaggard_heap.so \
	    $(RELEASE)/liblaggard_state.so $(RELEASE)/liblaggard_tune.so; \
	install -m 644 -t "$$to/lib" $(RELEASE)/static/liblaggard.a; \
	install -D -m 644 -t "$$to/include" bindings/c/include/laggard.h bindings/fortran/*.f90 $(MODULE); \
	install -D -m 644 -t "$$to/lib/python/laggard" bindings/python/laggard/*.py bindings/python/laggard/py.typed; \
	install -D -m 644 -t "$$to/include/laggard" bindings/c/include/laggard/*; \
	install -d "$$to/lib/pkgconfig" "$$to/lib/cmake/laggard"; \
	fill() { sed 's/@VERSION@/$(VERSION)/' "bindings/c/package/$$1" > "$$to/lib/$$2/$$1"; }; \
	fill laggard.pc pkgconfig; \
	fill laggard-state.pc pkgconfig; \
	fill laggard-config.cmake cmake/laggard; \
	fill laggard-config-version.cmake cmake/laggard; \
	save() { install -d "$$to/share/$$1"; $(RELEASE)/laggard $$3 > "$$to/share/$$1/$$2"; }; \
	save man/man1 laggard.1 man; \
	save bash-completion/completions laggard "completions bash"; \
	save zsh/site-functions _laggard "completions zsh"; \
	save fish/vendor_completions.d laggard.fish "completions fish"; \
	echo "installed in $$to"

dist: NAME = laggard-$(VERSION)-linux-$(shell uname -m)
dist:
	@rm -rf "$(DIST)/$(NAME)"
	@$(MAKE) --no-print-directory install PREFIX="$(DIST)/$(NAME)" DESTDIR=
	@install -D -m 644 -t "$(DIST)/$(NAME)/share/doc/laggard" README.md CHANGELOG.md
	@cp -r docs examples "$(DIST)/$(NAME)/share/doc/laggard"
	tar -C "$(DIST)" --owner=0 --group=0 --mode=a+rX,go-w -czf "$(DIST)/$(NAME).tar.gz" $(NAME)
	@rm -rf "$(DIST)/$(NAME)"

wheel:
	python3 -m pip wheel --no-deps --wheel-dir "$(DIST)" .

stage:
	@$(MAKE) --no-print-directory install PREFIX="$(STAGE)" DESTDIR=

demo:
	@.ci/packages build
	@$(MAKE) --no-print-directory stage
	@rm -rf $(TARGET)/demo && mkdir -p $(TARGET)/demo
	$(CC) -O2 -g -fopenmp $(WARNINGS) examples/heat.c -o $(TARGET)/demo/heat $(LINK) -lm
	OMP_NUM_THREADS=2 "$(STAGE)/bin/laggard" run -o $(TARGET)/demo/run -- $(TARGET)/demo/heat

$(VENV)/ready: tests/requirements.txt
	python3 -m venv $(VENV)
	$(VENV)/bin/pip install --quiet -r $<
	@touch $@

test-tools:
	@.ci/packages build test
	@.ci/unpack-libomp $(TARGET)/libomp 14 19
	@$(MAKE) --no-print-directory $(VENV)/ready

# A failure in one suite does not keep the others from running.
test: test-tools stage
	status=0; \
	$(PYTEST) -m "timed and not full and not arm" || status=1; \
	$(PYTEST) -m "not timed and not full and not arm" -n 2 --dist loadfile || status=1; \
	cargo test --workspace --locked && exit $$status

test-full: test-tools stage
	@.ci/packages full
	@.ci/unpack-kernel $(TARGET)/guest
	@.ci/newest-tools "$(abspath $(TARGET)/newest)"
	$(PYTEST) -m full -n 2 --dist loadfile

# On x86-64: builds for AArch64, and runs that under QEMU.
arm:
	@.ci/packages build test cross arm
	@.ci/arm-tools "$(ARM)" --libraries
	@$(MAKE) --no-print-directory $(VENV)/ready
	$(ARM_CARGO) build --release $(PRODUCT)
	$(ARM_CARGO) test --locked -p laggard-probe --lib
	$(PYTEST) -m arm --arm="$(ARM)"

arm-check:
	@.ci/packages build cross
	@.ci/arm-tools "$(ARM)"
	$(ARM_CARGO) check $(PRODUCT)

soak:
	@$(MAKE) --no-print-directory stage $(VENV)/ready
	$(VENV)/bin/python tests/soak.py "$(STAGE)"

fuzz:
	fuzz/run $(or $(FOR),120)

lint:
	@.ci/packages build test bench lint
	@$(MAKE) --no-print-directory $(VENV)/ready
	cargo fmt --all --check
	cargo clippy --workspace --all-targets --locked --target-dir $(TARGET)/clippy -- -D warnings
	cargo test --workspace --locked --test header
	$(VENV)/bin/ruff check --no-cache $(PYTHON_SOURCES) packaging tests
	$(VENV)/bin/ruff format --no-cache --check $(PYTHON_SOURCES) packaging tests
	$(VENV)/bin/mypy --strict --cache-dir $(TARGET)/mypy $(PYTHON_SOURCES)
	$(CC) -fsyntax-only -fopenmp $(WARNINGS) -Ibindings/c/include $(MPI_HEADERS) examples/*.c benches/c/*.c tests/programs/*.c
	clang -fsyntax-only -fopenmp $(WARNINGS) -Ibindings/c/include -Ibenches/peers $(NVTX_HEADERS) benches/peers/*.c tests/programs/annotations/*.c
	$(CXX) -fsyntax-only -fopenmp $(WARNINGS) -Ibindings/c/include $(MPI_HEADERS) $(KERNEL_HEADERS) $(NVTX_HEADERS) \
	    examples/*.cpp benches/languages/*.cpp tests/programs/*.cpp tests/programs/annotations/*.cpp
	gfortran -fsyntax-only -fopenmp -std=f2018 $(WARNINGS) -J$(TARGET) bindings/fortran/*.f90 examples/*.f90 benches/languages/*.f90 tests/programs/names.f90 tests/programs/units.f90 tests/programs/state.f90
	shellcheck .ci/* examples/survivor.sh fuzz/run bindings/c/static/build tests/fixtures/record tests/programs/slurm_cluster
	@$(MAKE) --no-print-directory lint-page

# The checkers of the report's JavaScript. Nothing else needs Node.
$(TARGET)/node/ready: $(PAGE)/package.json $(PAGE)/package-lock.json $(PAGE)/eslint.config.js
	install -D -m 644 -t $(@D) $^
	cd $(@D) && npm ci --silent --ignore-scripts
	@touch $@

lint-page: $(TARGET)/node/ready
	$(TARGET)/node/node_modules/.bin/tsc -p $(PAGE)
	$(TARGET)/node/node_modules/.bin/eslint -c $(TARGET)/node/eslint.config.js $(PAGE)/src tests/programs/*.mjs

# ONLY=list names the benchmarks. OPTIONS are those of `benches/run.py --help`.
bench:
ifeq ($(ONLY),list)
	@python3 -B benches/run.py list
else
	@.ci/packages build
	@$(MAKE) --no-print-directory stage $(VENV)/ready
	$(VENV)/bin/python -B benches/run.py $(ONLY) $(TURNS:%=--turns=%) $(OPTIONS)
endif

header:
	UPDATE_GENERATED=1 cargo test --workspace --locked --test header

docs: stage
	UPDATE_GENERATED=1 cargo test --workspace --locked --test docs
	"$(STAGE)/bin/laggard" man --markdown > docs/reference/commands.md

clean:
	cargo clean
