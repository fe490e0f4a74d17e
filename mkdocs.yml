site_name: nearwise
site_description: Fast classification of data with many classes and many dimensions
use_directory_urls: false
exclude_docs: |
  *.py
  __pycache__/

theme:
  name: readthedocs
  highlightjs: false # it would load from another host; Pygments colours the code instead
extra_css: [style.css]

nav:
  - Start: index.md
  - Guides:
      - guides/texts.md
      - guides/photos.md
      - guides/tables.md
      - guides/paper.md
  - Ideas:
      - learned-distance.md
      - answers.md
      - updates.md
      - hubness.md
      - prototypes.md
      - output-codes.md
  - Topics:
      - choosing.md
      - audit.md
      - studies.md
      - encoders.md
      - faces.md
      - files.md
      - formats.md
      - scale.md
  - Results:
      - performance.md
      - hubness-paper.md
      - face-paper.md
  - Reference:
      - reference.md
      - api.md

validation:
  omitted_files: warn
  unrecognized_links: warn
  anchors: warn

markdown_extensions:
  - pymdownx.highlight:
      noclasses: true
  - pymdownx.superfences
  - toc:
      permalink: true

plugins:
  - search
  - mkdocstrings:
      handlers:
        python:
          paths: [src]
          options:
            docstring_style: numpy
            docstring_section_style: list
            # The docstrings give the types, in words that a reader can use.
            docstring_options: { warn_missing_types: false }
            heading_level: 3
            inherited_members: true
            members_order: source
            merge_init_into_class: true
            separate_signature: true
            show_bases: false
            show_root_full_path: false
            show_root_heading: true
            show_source: false
            # Only these methods are public. The others are how the estimators talk to `Model`.
            filters:
              - ^(fit|fit_resample|update|rename|forget|transform|inverse_transform|get_feature_names_out)$
              - ^(predict|predict_proba|predict_set|decision_function|binary_outputs)$
              - ^(answer|familiarity|explain|score|correct)$
              - ^(next_steps|write_tables|alike|to_dict)$
