project:
  type: website
  output-dir: _docs

format:
  html:
    theme: cosmo
    toc: true

website:
  title: tahi_nb
  search: true
  sidebar:
    style: floating
    collapse-level: 1
    contents:
      - index.qmd
      - section: Tutorials
        contents:
          - tutorials/first_session.ipynb
          - tutorials/simulate.ipynb
          - tutorials/run_a_study.ipynb
          - tutorials/analyse.ipynb
          - tutorials/extend.ipynb
      - section: Design
        contents:
          - guides/method.md
          - guides/design.md
          - guides/models.md
          - guides/tools.md
          - guides/charts.md
          - guides/figures.md
      - section: Run
        contents:
          - guides/serving.md
          - guides/participants.md
          - guides/data.md
          - guides/scale.md
      - section: Analyse
        contents:
          - guides/analysis.md
          - guides/ratings.md
          - guides/annotate.md
          - guides/diagnosis.md
          - guides/harness.md
      - section: Reference
        contents:
          - reference/api.md
          - reference/settings.qmd
          - reference/format.md
          - reference/figures.md
          - guides/contributing.md
      - section: The library, lowest layer first
        contents:
          - { section: core, contents: core/* }
          - { section: store, contents: store/* }
          - { section: models, contents: models/* }
          - { section: rubric, contents: rubric/* }
          - { section: agent, contents: agent/* }
          - { section: adapt, contents: adapt/* }
          - { section: study, contents: study/* }
          - { section: analysis, contents: analysis/* }
          - { section: harness, contents: harness/* }
          - { section: widgets, contents: widgets/* }
          - { section: cli, contents: cli/* }
