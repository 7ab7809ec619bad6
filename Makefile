PYTHON ?= python3
BIN := .venv/bin
# JAX's CUDA build is several gigabytes, so it comes only with an NVIDIA driver, and never in CI.
HAS_GPU := $(if $(CI),,$(shell nvidia-smi -L 2>/dev/null | grep '^GPU'))
COMMA := ,
EXTRAS := dev$(if $(HAS_GPU),$(COMMA)cuda)

.PHONY: demo paper tables test test-unit lint install install-check lowest-check gpu-check weights photo-weights guard-weights runs long-run

demo: install
	$(BIN)/python train.py --config demo --out runs/demo

# The paper's Tables 1 and 2. It resumes. Flags go in ARGS: make paper ARGS='--data.source DIRECTORY'
paper: install
	$(BIN)/python -m reproduce paper $(ARGS)

# Writes the docs' result tables from results/, and their config reference.
tables: install
	$(BIN)/python -m reproduce.docs

test: lint
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile

test-unit: install
	$(BIN)/python -m pytest --numprocesses 2 --dist loadfile tests/unit

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	$(BIN)/lint-imports --no-cache

install-check:
	PYTHON=$(PYTHON) tests/installed.sh

# The tests, with every dependency at its lower bound. The onnx and torch extras come second, and
# run only their own tests, since they need newer versions of some core dependencies.
LOWEST := .venv-lowest/bin/python
lowest-check:
	$(PYTHON) -m venv --clear .venv-lowest
	$(LOWEST) tests/lowest_versions.py core hdr heic video > .venv-lowest/core.txt
	$(LOWEST) -m pip install --quiet --constraint .venv-lowest/core.txt --editable '.[dev]'
	GCART_TEST_OPTIMIZE=1 $(LOWEST) -m pytest --numprocesses 2 --dist loadfile
	$(LOWEST) tests/lowest_versions.py onnx torch > .venv-lowest/extras.txt
	$(LOWEST) -m pip install --quiet --no-compile --constraint .venv-lowest/extras.txt --editable '.[onnx,torch]'
	$(LOWEST) -c 'import jax2onnx, timm, transformers'  # Without these, the tests would be skipped.
	$(LOWEST) -m pytest --numprocesses 2 --dist loadfile tests/integration/extras

# PyTorch has its own environment: its CUDA build would overwrite the cuDNN that JAX loads.
# The parity tests on this machine's device, then the benchmark. Without a GPU, at a small size.
gpu-check: install
	$(PYTHON) -m venv .venv-torch
	.venv-torch/bin/python -m pip install --quiet --editable '.[benchmark]'
	$(BIN)/python -m benchmarks --parity --torch_python .venv-torch/bin/python $(if $(HAS_GPU),,--small)

install: .venv/installed-$(EXTRAS)

.venv/installed-$(EXTRAS): pyproject.toml
	test -x $(BIN)/pip || $(PYTHON) -m venv .venv
	$(BIN)/python -m pip install --quiet --editable '.[$(EXTRAS)]'
	touch $@

# Trains three of the built-in enhancers again: make weights PHOTOS=DIRECTORY_OF_DARK_PHOTOS
weights: install
	for name in lantern sci zero_dce; do \
		$(BIN)/gcart train --config $$name --data.source '$(PHOTOS)' --out runs/$$name && \
		$(BIN)/gcart export --run runs/$$name --out gcart_jax/weights/$$name.safetensors --overwrite \
		|| exit; \
	done

# Trains the other two, on what benchmarks/photo_sets.py prepares: make photo-weights SETS=DIRECTORY
photo-weights: install
	$(BIN)/gcart train --config gcart_photo --data.source '$(SETS)/train' --out runs/gcart_photo
	$(BIN)/gcart train --config cone --data.source '$(SETS)/train/lol' --out runs/cone
	for name in gcart_photo cone; do \
		$(BIN)/gcart export --run runs/$$name --out gcart_jax/weights/$$name.safetensors --overwrite \
		|| exit; \
	done

# Trains guard again, on the same sets' well-exposed photos: make guard-weights SETS=DIRECTORY
# It needs the torch extra. With JAX's CUDA build, name another environment's programs as BIN.
guard-weights: install
	$(BIN)/gcart train --config guard_pixels --data.source '$(SETS)/train/photos' --out runs/guard_pixels
	$(BIN)/gcart train --config guard --data.source '$(SETS)/train/photos' --out runs/guard \
		--transfer.frontend runs/guard_pixels --teacher.size '[128, 128]' --data.size '[128, 128]' \
		--data.shorter_side 144 --data.crops 1600 --train.learning_rate 1e-3
	$(BIN)/gcart export --run runs/guard --out gcart_jax/weights/guard.safetensors --overwrite

# Trains the built-in classifiers again, and scores the compact copies.
runs: install
	for name in baseline gcart gcart_plus; do \
		$(BIN)/gcart train --config $$name --config fast --out runs/fast/$$name && \
		rm -rf gcart_jax/weights/$$name && \
		$(BIN)/gcart export --run runs/fast/$$name --out gcart_jax/weights/$$name && \
		$(BIN)/gcart eval --run gcart_jax/weights/$$name --suite paper && \
		$(BIN)/gcart eval --run gcart_jax/weights/$$name --suite camera \
		|| exit; \
	done

# Trains gcart_plus_long again, and scores its compact copy.
long-run: install
	$(BIN)/gcart train --config gcart_plus --config long --name gcart_plus_long --augment.cutout 8 \
		--augment.night 0.12 --augment.glare 0.14 --out runs/long
	rm -rf gcart_jax/weights/gcart_plus_long
	$(BIN)/gcart export --run runs/long --out gcart_jax/weights/gcart_plus_long
	for suite in paper camera; do \
		$(BIN)/gcart eval --run gcart_jax/weights/gcart_plus_long --suite $$suite || exit; \
	done
