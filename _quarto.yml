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
        contents: [tutorials/first_session.ipynb, tutorials/simulate.ipynb]
      - section: Guides
        contents: guides/*
      - section: Reference
        contents: reference/*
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
          - { section: widgets, contents: widgets/* }
          - { section: cli, contents: cli/* }
