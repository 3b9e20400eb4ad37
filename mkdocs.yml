# The lint job builds the manual, into build/site. A warning fails it.
site_name: tfspecs
site_dir: build/site
use_directory_urls: false
theme: readthedocs

nav:
  - Home: README.md
  - TF-Agents programs:
      - tutorial.md
      - running.md
      - troubleshooting.md
      - changes.md
      - local-reverb.md
      - environments.md
      - tf-agents.md
      - speed.md
  - The library:
      - nests.md
      - specs.md
      - replay.md
      - deploying.md
      - reference.md
  - The project:
      - CHANGELOG.md
      - development.md

validation:
  omitted_files: warn
  absolute_links: warn
  unrecognized_links: warn
  anchors: warn

hooks:
  - tools/manual/pages.py
  - tools/manual/public_names.py

markdown_extensions:
  - pymdownx.superfences

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          options:
            allow_inspection: false
            # A subclass may describe arguments that it passes on as `*args`.
            docstring_options: {warn_unknown_params: false, warn_missing_types: false}
            extensions: [tools/manual/docstring_examples.py]
            filters: public
            heading_level: 3
            inherited_members: true
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_toc_entry: false
            show_signature_annotations: true
            show_source: false
