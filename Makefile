# The everyday commands. CMake and Ninja do the work, in build/.
JOBS ?= $(shell nproc)
PREFIX ?= /usr/local
# Not every shell expands the tilde of PREFIX=~/.local.
override PREFIX := $(patsubst ~/%,$(HOME)/%,$(PREFIX))

# Puts the toolkit's nvcc on the path, which matters when it was fetched into build/.
WITH_TOOLKIT = PATH="$$(cmake/find-toolkit build)/bin:$$PATH"

.PHONY: all configure configure-tests demo test lint bench install package wheel clean

all: configure
	cmake --build build -j $(JOBS)

configure:
	@cmake/install-packages build
	@test -f build/build.ninja || cmake -S . -B build -G Ninja $(CMAKE_FLAGS)

# CMake leaves the tests out until their packages are there.
configure-tests: configure
	@cmake/install-packages test
	@cmake build -DCMAKE_REQUIRE_FIND_PACKAGE_GTest=ON

demo: all
	build/bin/softwarp run examples/vector_add.cu

test: configure-tests
	cmake --build build -j $(JOBS) --target all tests
	$(WITH_TOOLKIT) SOFTWARP_CACHE_DIR="$(CURDIR)/build/cache" \
	  ctest --test-dir build -j $(JOBS) --output-on-failure

lint: configure-tests
	@cmake/install-packages lint
	.ci/lint

bench: all
	@cmake/install-packages bench
	$(WITH_TOOLKIT) nvcc -O2 -cudart shared bench/libraries.cpp -lcublas -ldl -o build/bench-libraries
	build/bin/softwarp run build/bench-libraries
	$(WITH_TOOLKIT) bench/run

install: all
	cmake --install build --prefix "$(PREFIX)"
	cmake --install build --prefix "$(PREFIX)" --component toolkit

package: all
	@cmake/install-packages package
	cd build && cpack

wheel:
	@cmake/install-packages build wheel
	CMAKE_BUILD_PARALLEL_LEVEL=$(JOBS) CMAKE_ARGS="$(CMAKE_FLAGS)" cmake/make-wheel build

clean:
	rm -rf build
