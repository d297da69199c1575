import matplotlib.pyplot as plt
import pandas as pd
import pytest


@pytest.fixture
def no_kernel(monkeypatch):
    """Run a lesson in-process: suppress figures, and restore the display options."""
    monkeypatch.setattr(plt, "show", lambda: plt.close("all"))
    option_names = ["max_rows", "max_columns", "max_colwidth", "width"]
    options = {
        f"display.{name}": pd.get_option(f"display.{name}") for name in option_names
    }
    with plt.rc_context(), pd.option_context(*sum(options.items(), ())):
        yield
