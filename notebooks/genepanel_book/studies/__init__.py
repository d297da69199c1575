"""The book's studies: what is run, and how the results are judged.

`fnro`, `mpac`, `records`, `audit`, `simulation`, `guards` and `diagnostics` each list a
study's jobs, define their tasks and summarise their results.
"""

from genepanel_book.studies import (
    audit,
    diagnostics,
    fnro,
    guards,
    mpac,
    records,
    simulation,
)

PROTOCOLS = {
    "fnro": fnro.list_protocol_jobs,
    "mpac": mpac.list_protocol_jobs,
    "beyond": lambda: (
        records.list_protocol_jobs()
        + audit.list_protocol_jobs()
        + simulation.list_protocol_jobs()
    ),
    "guards": guards.list_protocol_jobs,
    "diagnostics": diagnostics.list_protocol_jobs,
}
