project:
  type: website
  output-dir: _docs

format:
  html:
    theme:
      light: [default, site.scss]
      dark: [default, site.scss, site-dark.scss]
    respect-user-color-scheme: true
    highlight-style: github
    toc: true
    from: markdown+gfm_auto_identifiers+lists_without_preceding_blankline-citations
    html-math-method: mathml # so that no page loads anything from elsewhere
    code-overflow: wrap
    tbl-colwidths: false
    grid:
      body-width: 960px
      sidebar-width: 280px
      margin-width: 220px

lang: en-GB

website:
  title: tahi_nb
  search: true
  page-navigation: true
  sidebar:
    style: docked
    collapse-level: 1
    contents:
      - { href: index.qmd, text: Overview }
      - section: Tutorials
        contents:
          - tutorials/first_session.ipynb
          - tutorials/simulate.ipynb
          - tutorials/run_a_study.ipynb
          - tutorials/online_study.ipynb
          - tutorials/analyse.ipynb
          - tutorials/extend.ipynb
      - section: How it works
        contents:
          - guides/terms.md
          - guides/method.md
          - guides/reading.md
      - section: Designing a study
        contents:
          - guides/design.md
          - guides/questions.md
          - guides/models.md
          - guides/tools.md
          - guides/charts.md
          - guides/code.md
      - section: Running it
        contents:
          - guides/serving.md
          - guides/participants.md
          - guides/languages.md
          - guides/data.md
          - guides/scale.md
      - section: Analysing it
        contents:
          - guides/analysis.md
          - guides/ratings.md
          - guides/annotate.md
          - guides/diagnosis.md
          - guides/harness.md
          - guides/papers.md
      - section: Reference
        contents:
          - reference/api.md
          - reference/signatures.qmd
          - reference/commands.qmd
          - reference/settings.qmd
          - reference/format.md
          - reference/limits.md
          - reference/privacy.md
          - reference/figures.md
      - guides/contributing.md
      - section: The library
        contents:
          - reference/library.qmd
          # tools/docs.py adds a section for each folder of notebooks.
