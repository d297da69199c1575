# Where the repository is published. Setting it turns on the Binder and Colab buttons.
repository: {url: "", branch: main}

title: genepanel
author: The genepanel developers
copyright: "2027"
only_build_toc_files: true
exclude_patterns: [".*", _build, src, tests, data, benchmarks, genepanel-out, notebooks/genepanel_book]
execute: {execute_notebooks: "off"}  # show the outputs that nbval checks
bibtex_bibfiles: [book/references.bib]
sphinx:
  recursive_update: true
  local_extensions:
    download: book/extensions
    launch: book/extensions
    lessons: book/extensions
    offline: book/extensions
    passages: book/extensions
    rerun_box: book/extensions
  extra_extensions:
    - sphinx-mathjax-offline
    - sphinx.ext.autodoc
    - sphinx.ext.autosummary
    - sphinx.ext.napoleon
    - sphinx_click
  config:
    nb_code_prompt_show: "Show {type}"
    nb_code_prompt_hide: "Hide {type}"
    myst_heading_anchors: 2
    bibtex_reference_style: author_year
    default_role: literal
    autodoc_typehints: none
    autosummary_generate: false
    napoleon_custom_sections: [[Attributes, params_style]]
    strip_signature_backslash: true
    smartquotes_action: qe  # leave the dashes of options alone
    copybutton_exclude: .linenos, .gp, .go  # copy neither prompts nor their output
    html_static_path:
      - book/static
      - notebooks/genepanel_book/pages/tables.css  # a rerun's page has these too
      - notebooks/genepanel_book/pages/tables.js
    html_css_files: [book.css, tables.css]
    html_js_files: [[tables.js, {defer: defer}]]
    html_theme_options:
      navbar_persistent: []  # else there are two search boxes
