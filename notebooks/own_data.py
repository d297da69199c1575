# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # A panel from any file
#
# This page does what `genepanel select` does, one step at a time. It shows a benchmark; to run it on your own file, give its parameters:
#
# ```sh
# genepanel run own_data -p data counts.csv -p labels samples.csv -p target diagnosis
# ```

# %% tags=["parameters"]
data = "srbct"  # a file, or a benchmark's key
labels = ""  # a sample sheet, a CLS file or a series matrix
target = ""  # the column of classes, if several could be
classes = ""  # keep only these, as "A,B"
groups = ""  # the column of patients
group_pattern = ""  # a regular expression that extracts the group from that column
batch = ""  # the column of batches
annotation = ""  # a table of gene symbols
ignore = ""  # columns to leave out, as "A,B"
counts = None  # True or False; None infers it from the values
method = "panel"
genes = "auto"  # or a number, or a range as "5-10"
positive = ""  # of two classes, the one to be detected
seed = 0

# %% tags=["remove-input"]
from genepanel_book import check_parameters

_ = check_parameters("own_data", globals())

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
from IPython.display import display

import genepanel as gp
from genepanel._utils.parallel import get_worker_count
from genepanel.report import inspection, output
from genepanel.report.formatting import escape_control_characters
from genepanel.report.selection import figures, tables, writer
from genepanel.report.style import say, use_style

use_style()
plt.rcdefaults()  # the report's figures have their own style
plt.rcParams.update(output.RC_PARAMS | {"figure.dpi": 130})
plt.close(plt.figure())  # activates the inline backend

# %% [markdown]
# ## Read
#
# Check the counts, the names and the notes before you go on.

# %%
dataset = gp.read(
    data,
    labels or None,
    target or None,
    groups or None,
    group_pattern=group_pattern or None,
    batch=batch or None,
    classes=classes or [],
    annotation=annotation or None,
    ignore=[name.strip() for name in ignore.split(",") if name],
)
print(inspection.format_summary(dataset))

# %% [markdown]
# ## Select and assess

# %%
selection = gp.select(
    dataset,
    method,
    genes,
    positive=positive or None,
    as_counts=counts,
    random_state=seed,
    n_jobs=get_worker_count(),
)
print(*map(escape_control_characters, selection.data.notes[len(dataset.notes) :]), sep="\n", end="\n\n")
print(writer.format_summary(selection))

# %% [markdown]
# ## Look closer
#
# What follows is shown only if the verdict leaves a signal to describe. First the panel, and then each class against the rest, on held-out samples, with the limits of 95% intervals.

# %%
has_signal = tables.is_reportable(selection.outcomes[0])
report_tables = tables.build_tables(selection)
figure_factories = figures.get_figure_factories(selection)
if has_signal:
    display(report_tables["genes"].round(2))
    display(report_tables["by_class"].round(2))

# %% tags=["hide-input"] mystnb={"figure": {"caption": "Held-out ROC curves. A dot marks the panel's own calls."}, "image": {"alt": "Sensitivity against the share of false alarms, as the cut-off moves."}}
if has_signal:
    display(figure_factories["roc"]())

# %% tags=["hide-input"] mystnb={"figure": {"caption": "The panel in each sample. The genes were chosen to look good here, so even noise shows a pattern."}, "image": {"alt": "A heat map of the panel's genes, with the samples sorted by class."}}
if has_signal:
    display(figure_factories["heat_map"]())

# %% [markdown]
# Would more samples help, or fewer genes do? And which samples were missed, in how many of the repeats?

# %%
if has_signal:
    say(output.render_paragraph("selection/curves.txt", selection=selection))
    display(report_tables["missed"].head(20))

# %% [markdown]
# To keep the panel and the full report, call `gp.write_results(selection, "results")`. [The guide](../book/guide.md) explains each part.
