PYTHON ?= python3
BIN := .venv/bin
PYTEST := OMP_NUM_THREADS=1 $(BIN)/pytest --numprocesses logical --maxprocesses 4 --dist worksteal

.PHONY: install demo quick test lint bench

install: .venv/installed

# torch goes in first and by its exact version, so that no other package chooses another build of it.
.venv/installed: setup.cfg constraints.txt
	$(PYTHON) -m venv .venv
	$(BIN)/pip install --quiet $$(grep '^torch==' constraints.txt)
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[dev]'
	touch $@

demo: install
	$(BIN)/kshot run -t trec -r zero-shot -r random -r bm25 -r sbert -r fitted \
		--model HuggingFaceTB/SmolLM2-135M -k 4 --pool-size 2000 --limit 200 --out runs/demo

quick: install
	$(PYTEST) -m "not slow"

test: install
	$(PYTEST)

lint: install
	$(BIN)/ruff check .
	$(BIN)/ruff format --check .
	$(BIN)/mypy
	PYTHONPATH=harness $(BIN)/lint-imports

# make bench [REQUESTS="a.jsonl b.jsonl"] [OPTIONS="--model NAME"] [LLAMA_OPTIONS="--precisions f32 bf16"]
# The last step needs llama.cpp's llama-server on the PATH: conda install -c conda-forge llama.cpp
bench: install
	$(BIN)/pip install --quiet --constraint constraints.txt --editable '.[bench]'
	$(BIN)/python benchmarks/overhead.py
	$(BIN)/python benchmarks/peer.py $(REQUESTS) $(OPTIONS)
	$(BIN)/python benchmarks/peer_llama.py $(REQUESTS) $(LLAMA_OPTIONS)
