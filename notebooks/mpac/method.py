# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Figures 1 and 2: how does rMRMR-MPAC choose genes?
#
# Like F-NRO, it filters and then searches, but every part differs. The filter, rMRMR, avoids genes that repeat
# each other. The search is the Marine Predators Algorithm (MPA) with crossover, and it chooses the panel's size
# too. Panels are scored by k-nearest neighbours (kNN) on ten folds. This page runs it once, live. Any filter,
# optimiser and evaluator can take the place of the paper's.

# %% tags=["parameters"]
dataset = "colon"  # a benchmark's key, or a file
filter = "rmrmr"  # or f_score, information_gain, relieff, mrmr, chi_square, ...
optimiser = "mpa"  # or aoa, bat, pso, wso, eo, gwo, nro, FILE.py:Class, ...
crossover = True
evaluator = "knn"  # or svm
seed = 0  # fixes the folds, the search and the figures
n_bits = 12  # the genes shown in the figures

# %% tags=["remove-input"]
from genepanel_book import check_parameters

_ = check_parameters("mpac/method", globals(), protocol=["filter", "optimiser", "crossover", "evaluator"])

# %% tags=["hide-input"]
import matplotlib.pyplot as plt
import numpy as np

import genepanel as gp
from genepanel.report.style import (
    BLUE,
    ORANGE,
    listed,
    say,
    use_style,
)
from genepanel.search.crossover import draw_two_point_mask, draw_uniform_mask
from genepanel.search.loading import load_optimiser
from genepanel_book.runs import load_dataset
from genepanel_book.studies.hybrids import FILTERS

use_style()
data = load_dataset(dataset)
model = gp.MPAC(
    filter=FILTERS[filter],
    optimiser=load_optimiser(optimiser),
    crossover=crossover,
    evaluator=evaluator,
    random_state=seed,
)
model.fit(data.X, data.y, data.groups)
say(
    f"This run asked for {model.n_evaluations_:,} scores, of {model.n_distinct_:,} different panels. It chose "
    f"{listed(model.get_feature_names_out())}, with an **apparent accuracy of {model.apparent_accuracy_:.2%}**."
)

# %% [markdown]
# ## The filter
#
# ReliefF, chi-square and the Kullback-Leibler divergence each rank all the genes, and $R(g)$ is gene $g$'s mean
# rank, scaled so that the best can reach 1. With $I$ for mutual information and $S$ for the genes taken so far,
# rMRMR keeps adding the gene with the highest
#
# $$R(g)\, I(g; \text{class}) - \frac{1}{|S|} \sum_{s \in S} I(g; s).$$
#
# ## The search
#
# An agent holds a number between 0 and 1 for each of the $d$ genes in the pool, and selects those above one half.
# With $m$ genes selected and a weight $\alpha$, the search minimises the fitness
#
# $$\alpha\,(1 - \text{accuracy}) + (1 - \alpha)\,\frac{m}{d}.$$
#
# MPA moves the agents by wide Brownian steps in the first third of the run, and by small Lévy steps about the best
# agent in the last. Then crossover gives each agent a mate, drawn by a roulette wheel that favours the fit, and one
# child, which replaces it if it is fitter. One of three operators makes the child. The first cuts once and takes the
# mate's tail. The figures show real draws of the other two.
#
# ## Figure 1: two-point crossover

# %% tags=["hide-input"] mystnb={"figure": {"caption": "Our version of the paper's Figure 1, two-point crossover: the child takes the mate's genes between two random cuts. A 1 is a selected gene."}, "image": {"alt": "Three rows of bits: parent, mate and child. One unbroken stretch of the child has the mate's colour."}}
def plot_crossover(parent, mate, from_mate):
    """Draw two panels as bits, and their child coloured by each bit's source."""
    _, ax = plt.subplots(figsize=(8, 2.2), layout="constrained")
    all_bits = np.ones(len(parent), bool)
    rows = {"Parent": ~all_bits, "Mate": all_bits, "Child": from_mate}
    for y, (title, sources) in zip((2.4, 1.3, 0), rows.items(), strict=True):
        ax.text(-0.3, y + 0.45, title, ha="right", va="center")
        for x, bit in enumerate(np.where(sources, mate, parent)):
            colour, hatch = (ORANGE, "//") if sources[x] else (BLUE, None)
            style = {"fc": (colour, 0.25), "ec": colour, "hatch": hatch}
            ax.add_patch(plt.Rectangle((x, y), 0.9, 0.9, **style))
            ax.text(x + 0.45, y + 0.45, str(int(bit)), ha="center", va="center")
    ax.set(xlim=(-1.8, len(parent)), ylim=(-0.1, 3.4))
    ax.axis("off")


rng = np.random.default_rng(seed)
parent, mate = rng.random((2, n_bits)) > 0.5
two_point_mask = draw_two_point_mask(rng, 1, n_bits)[0]
plot_crossover(parent, mate, two_point_mask)
plt.show()

# %% [markdown]
# ## Figure 2: uniform crossover

# %% tags=["hide-input"] mystnb={"figure": {"caption": "Our version of the paper's Figure 2, uniform crossover: a coin decides each gene."}, "image": {"alt": "The same parent and mate. The child's bits have the two colours in a random order."}}
uniform_mask = draw_uniform_mask(rng, 1, n_bits)[0]
plot_crossover(parent, mate, uniform_mask)
plt.show()

# %% tags=["hide-input"]
say(
    f"The first child has the mate's bits at places {listed(np.flatnonzero(two_point_mask) + 1)}; "
    f"the second, at {listed(np.flatnonzero(uniform_mask) + 1)}."
)

# %% [markdown]
# ## Try it
#
# The accuracy above is *apparent*: the folds that scored the panel also chose it. What do you expect if the whole
# method is repeated inside five outer folds, and judged on samples that it never saw?

# %% tags=["hide-cell"]
from sklearn.model_selection import cross_val_predict

y_pred = cross_val_predict(model, data.X, data.y, groups=data.groups, cv=gp.DealtFolds(5, seed))
say(
    f"{np.mean(y_pred == data.y):.2%} are right, against the apparent {model.apparent_accuracy_:.2%}."
)
