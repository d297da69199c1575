format: jb-book
root: book/index
parts:
  - caption: Start here
    chapters:
      - file: book/install
      - file: book/guide
      - file: book/rerun
      - {file: book/paper_index, title: Find a table or figure}
  - caption: F-NRO
    chapters:
      - {file: notebooks/fnro/workflow, title: "Figure 1: the method"}
      - {file: notebooks/fnro/datasets, title: "Table 1: the datasets"}
      - {file: notebooks/fnro/filters, title: "Figure 2: the filters"}
      - {file: notebooks/fnro/accuracy, title: "Table 2: Colon"}
      - {file: notebooks/fnro/accuracy_leukemia, title: "Table 3: Leukemia1"}
      - {file: notebooks/fnro/accuracy_leukemia_3c, title: "Table 4: Leukemia2"}
      - {file: notebooks/fnro/accuracy_lung_michigan, title: "Table 5: Lung"}
      - {file: notebooks/fnro/accuracy_lymphoma, title: "Table 6: Lymphoma"}
      - {file: notebooks/fnro/accuracy_srbct, title: "Table 7: SRBCT"}
      - {file: notebooks/fnro/comparison, title: "Table 8, and the verdict"}
      - {file: notebooks/fnro/claims, title: Untabulated claims}
      - {file: notebooks/fnro/optimisers, title: NRO against random search}
      - {file: book/fnro_ambiguities, title: Ambiguities and errors}
      - {file: notebooks/gnr/results, title: "GNR, the sequel"}
  - caption: rMRMR-MPAC
    chapters:
      - {file: notebooks/mpac/method, title: "Figures 1 and 2: the method"}
      - {file: notebooks/mpac/setup, title: "Tables 1 and 2: data, settings"}
      - {file: notebooks/mpac/pairs, title: "Tables 3 to 9: crossover"}
      - {file: notebooks/mpac/hybrids, title: "Tables 10 to 12: the hybrids"}
      - {file: notebooks/mpac/claims, title: The verdict}
      - {file: notebooks/mpac/crossover, title: Crossover at an equal budget}
      - {file: notebooks/mpac/mirrored, title: "Do the rankings measure search?"}
      - {file: notebooks/mpac/weight, title: The fitness weight}
      - {file: book/mpac_ambiguities, title: Ambiguities and errors}
  - caption: Beyond the papers
    chapters:
      - {file: notebooks/beyond/records, title: Smaller perfect panels}
      - {file: notebooks/beyond/assess, title: Measuring honestly}
      - {file: notebooks/beyond/audit, title: The audit}
      - {file: notebooks/beyond/panel, title: A better method}
      - {file: notebooks/beyond/travel, title: "Does a panel travel?"}
      - {file: notebooks/beyond/league, title: The league of optimisers}
  - caption: The course
    chapters:
      - file: book/course
      - {file: notebooks/course/1_expression, title: 1. Expression data}
      - {file: notebooks/course/2_filters, title: 2. Filters}
      - {file: notebooks/course/3_scoring, title: 3. Scoring a panel}
      - {file: notebooks/course/4_search, title: 4. Search}
      - {file: notebooks/course/5_optimiser, title: 5. Write an optimiser}
      - {file: notebooks/course/6_noise, title: 6. A signature from noise}
      - {file: notebooks/course/7_stability, title: 7. Stability}
      - {file: notebooks/course/8_project, title: 8. Audit a claim}
      - {file: notebooks/course/9_counts, title: 9. RNA-seq counts}
      - {file: notebooks/course/10_batches, title: 10. Batches and related samples}
      - {file: notebooks/course/11_diagnosis, title: 11. A diagnostic test}
      - {file: notebooks/course/12_hospital, title: 12. Another hospital}
      - file: book/instructors
  - caption: Using genepanel
    chapters:
      - {file: notebooks/own_data, title: "Any file, in a notebook"}
      - file: book/formats
      - {file: notebooks/guards, title: "Can select be fooled?"}
      - {file: notebooks/diagnostics, title: "Do the intervals hold?"}
      - file: book/caveats
      - file: book/python
      - file: book/compare
      - file: book/extend_nro
      - file: book/new_paper
      - file: book/cluster
      - {file: notebooks/speed, title: Speed}
  - caption: Reference
    chapters:
      - file: book/api
      - file: book/commands
      - file: book/panel_file
      - file: book/data
      - file: book/glossary
      - file: book/references
      - file: book/contributing
