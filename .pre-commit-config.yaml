# `pre-commit install` makes each commit run the lint job, whose commands are in tox.ini.
repos:
  - repo: local
    hooks:
      - id: lint
        name: ruff, mypy, the rules for imports, and the manual
        entry: python3 tools/run.py lint
        language: system
        pass_filenames: false
        always_run: true
