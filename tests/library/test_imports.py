import subprocess
import sys

ACCESS_PUBLIC_NAMES = """
import sys
import genepanel as gp
gp.select
for name in gp.__all__:
    getattr(gp, name)
print(*sys.modules)
"""


def test_public_names_on_access_import_no_book_modules():
    stdout = subprocess.check_output(
        [sys.executable, "-c", ACCESS_PUBLIC_NAMES], text=True
    )
    packages = {module.split(".")[0] for module in stdout.split()}
    assert "genepanel" in packages
    assert not packages & {"genepanel_book", "papermill", "jupytext", "nbformat"}


FIT_FNRO = """
import sys
import numpy as np
import genepanel as gp
X = np.random.default_rng(0).normal(size=(20, 30))
gp.FNRO(2, population=4, max_evaluations=8).fit(X, np.arange(20) % 2)
print(*sys.modules)
"""


def test_fnro_fit_in_new_process_imports_no_application_modules():
    stdout = subprocess.check_output([sys.executable, "-c", FIT_FNRO], text=True)
    layers = {m.split(".")[1] for m in stdout.split() if m.startswith("genepanel.")}
    assert "selectors" in layers
    assert not layers & {"app", "report", "datasets", "assessment"}
