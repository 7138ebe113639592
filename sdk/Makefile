UV ?= uv

.PHONY: test test-core test-crewai lint

test: test-core test-crewai

test-core:
	$(UV) run --locked pytest -n auto

test-crewai:
	UV_PROJECT_ENVIRONMENT=.venv-crewai $(UV) run --locked --no-dev --group crewai pytest -o addopts=-ra tests/crewai

lint:
	$(UV) run --locked ruff check .
	$(UV) run --locked ruff format --check .
	$(UV) run --locked mypy
	$(UV) run --locked lint-imports
