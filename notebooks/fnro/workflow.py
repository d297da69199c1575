# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Figure 1: how does F-NRO choose genes?
#
# A tumour sample comes with thousands of gene measurements, and a clinical test can afford
# a handful. F-NRO first keeps the genes that best separate the classes one at a time.
# Nuclear Reaction Optimization (NRO) then searches that pool for a small panel that works
# well together. This page runs it once, live, in about a second.

# %% tags=["parameters"]
dataset = "colon"  # a benchmark's key, or a file
n_genes = 5  # the size of the panel
seed = 0  # fixes the search

# %% tags=["remove-input"]
from genepanel_book import check_parameters

_ = check_parameters("fnro/workflow", globals())

# %%
import genepanel as gp
from genepanel_book.runs import load_dataset

data = load_dataset(dataset)
model = gp.FNRO(n_genes=n_genes, random_state=seed).fit(data.X, data.y, data.groups)

# %% tags=["hide-input"] mystnb={"figure": {"caption": "The workflow of the paper's Figure 1, with the numbers of the run above. The search is the blue loop."}, "image": {"alt": "A flow chart. Data, preprocessing, the filter and a random start lead into a loop of scoring, a stopping test, fission and fusion. The stopping test leads out to the best panel."}}
from itertools import pairwise

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

from genepanel.report.style import (
    BLUE,
    GREY,
    ORANGE,
    format_percent_value,
    listed,
    say,
    use_style,
)

use_style()


def draw_arrow(ax, start, end):
    """Draw an arrow between the edges of two boxes in the same row or column."""
    dx = 0.42 * ((end[0] > start[0]) - (end[0] < start[0]))
    dy = 0.3 * ((end[1] > start[1]) - (end[1] < start[1]))
    ax.annotate(
        "",
        xy=(end[0] - dx, end[1] - dy),
        xytext=(start[0] + dx, start[1] + dy),
        arrowprops={"arrowstyle": "-|>", "color": "black", "shrinkA": 0, "shrinkB": 0},
    )


def plot_workflow(model):
    """Draw the F-NRO paper's Figure 1, with the numbers of one fitted model."""
    _, ax = plt.subplots(figsize=(9, 4.6))
    ax.set(xlim=(-0.5, 3.5), ylim=(-0.45, 2.4))
    ax.axis("off")
    shape = (
        f"{len(model.apparent_predictions_)} samples\n{model.n_features_in_:,} genes"
    )
    panel = f"{model.n_genes} genes, apparent\naccuracy {model.apparent_accuracy_:.1%}"
    boxes = {
        (0, 2): ("Data", shape, GREY),
        (1, 2): ("Preprocess", "fill gaps,\nz-score each gene", GREY),
        (2, 2): ("Filter", f"keep the top {model.pool_size}\nby F-score", GREY),
        (3, 2): ("Start", f"{model.population} random\nagents", GREY),
        (3, 1): ("Score", "linear SVM,\nleave-one-out", BLUE),
        (2, 1): (
            "Stop?",
            f"{model.limits().patience} idle rounds,\nor {model.limits().n_iterations} in all",
            BLUE,
        ),
        (2, 0): ("Fission", "scatter the agents\n(Eqs. 6–10)", BLUE),
        (3, 0): ("Fusion", "recombine them\n(Eqs. 11–14)", BLUE),
        (0.3, 1): ("Best panel", panel, ORANGE),
    }
    for (x, y), (title, detail, colour) in boxes.items():
        corner = (x - 0.42, y - 0.3)
        ax.add_patch(plt.Rectangle(corner, 0.84, 0.6, fc=(colour, 0.12), ec=colour))
        ax.text(x, y + 0.16, title, ha="center", va="center", weight="bold", size=11)
        ax.text(x, y - 0.09, detail, ha="center", va="center", size=9)
    path = [(0, 2), (1, 2), (2, 2), (3, 2), (3, 1), (2, 1), (2, 0), (3, 0), (3, 1)]
    for start, end in [*pairwise(path), ((2, 1), (0.3, 1))]:
        draw_arrow(ax, start, end)
    ax.text(1.15, 1.06, f"yes, after {len(model.history_)} rounds", ha="center", size=9)
    ax.text(2.04, 0.5, "no", va="center", size=9)


plot_workflow(model)
plt.show()

# %% [markdown]
# ## The filter
#
# Each gene gets the F statistic of a one-way analysis of variance. With $K$ classes of sizes
# $n_c$ and means $m_c$, and an overall mean $m$,
#
# $$F = \frac{\sum_c n_c (m_c - m)^2 / (K - 1)}{\sum_c \sum_{i \in c} (x_i - m_c)^2 / (n - K)}.$$
#
# ## The search
#
# An agent holds one number between 0 and 1 for each gene in the pool, and its panel is the
# genes with the largest numbers. A panel's score is the accuracy of a linear support vector
# machine (SVM) when each sample in turn is left out and predicted. *Fission* scatters the
# agents around themselves or the best one so far, and *fusion* mixes them in pairs. One
# scoring of the whole population is a round.

# %% tags=["hide-input"]
say(
    f"This run scored {model.n_evaluations_:,} panels and chose "
    f"{listed(model.get_feature_names_out())}, with an **apparent accuracy of "
    f"{model.apparent_accuracy_:.2%}**."
)
history = pd.DataFrame(model.history_, columns=["round", "scored", "error"])
pd.DataFrame(
    {
        "Panels scored": history.scored,
        "Best apparent accuracy of the round (%)": (1 - history.error).map(format_percent_value),
        "Best so far (%)": (1 - history.error.cummin()).map(format_percent_value),
    }
).rename(index=lambda row: f"Round {row + 1}")

# %% [markdown]
# ## Why "apparent"?
#
# Each sample was left out of the SVM, but not out of the filter or the search: the score is
# the highest of thousands, all measured on the same samples. This is the convention of the
# field, and it is the figure that this book reproduces. It is not the accuracy to expect on
# a new patient.
#
# ## Try it
#
# Shuffle the labels, so that no gene carries any information. What accuracy do you expect
# F-NRO to report?

# %% tags=["hide-cell"]
from sklearn.model_selection import cross_val_predict

y_permuted = np.random.default_rng(seed).permutation(data.y.to_numpy())
null_model = gp.FNRO(n_genes=n_genes, random_state=seed).fit(data.X, y_permuted)
y_pred = cross_val_predict(null_model, data.X, y_permuted, cv=gp.DealtFolds(5, seed))
say(
    f"The apparent accuracy is {null_model.apparent_accuracy_:.2%}, on noise. With the whole "
    f"method repeated inside five folds, the held-out accuracy is {np.mean(y_pred == y_permuted):.2%}; "
    f"always naming the largest class gives {data.y.value_counts(normalize=True).max():.2%}."
)
