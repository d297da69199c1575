# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Lesson 4: searching for a panel
#
# We can score any panel, but there are far too many to score them all. An **optimiser** chooses which to try next, from the scores so far.
#
# After this lesson you can:
#
# - describe a population search, and the balance of exploring and exploiting;
# - tell how NRO and MPA move;
# - explain how a point in space becomes a panel of genes.

# %% tags=["parameters"]
seed = 0  # another number moves the valley, and changes every search
population = 30  # agents

# %%
import math

import matplotlib.pyplot as plt
import numpy as np
import pandas as pd

import genepanel as gp
from genepanel.report.style import say, use_style
from genepanel.search import OPTIMISERS, Search

use_style()
rng = np.random.default_rng(seed)

# %% [markdown]
# ## Too many panels
#
# ### Exercise 1
#
# How many panels of five genes can be made from 2,000? At 20,000 panels a second, how long would they all take? (`math.comb` counts them.)

# %% tags=["solution"]
n_panels = math.comb(2000, 5)
years = n_panels / 20_000 / (3600 * 24 * 365)
say(f"{n_panels:,} panels, or {years:,.0f} years.")

# %% [markdown]
# ## A landscape that we can see
#
# Start with two dimensions. Each point has a **fitness**, here its height, and lower is better. This landscape has many valleys, and one is the deepest.
# A **population** of **agents** starts at random and moves in **iterations**. An agent learns only the height of the points that it tries.

# %% mystnb={"figure": {"caption": "Where NRO (top) and MPA (bottom) are after each number of iterations. Dark is low, and the star marks the deepest valley."}, "image": {"alt": "Eight maps of a bumpy landscape with dots for agents. MPA's agents gather at the star; NRO's are scattered, many on the edges."}}
bottom = rng.uniform(0.2, 0.8, 2)


def get_height(points):
    z = 6 * (points - bottom)
    return (z**2 + 2 - 2 * np.cos(2 * np.pi * z)).sum(axis=-1)


def film(name, n_iterations=30):
    """Run optimiser `name`; return the positions at each iteration, and the search."""
    search = Search(get_height, (population, 2), n_iterations=n_iterations, seed=seed)
    optimiser = OPTIMISERS[name](search)
    frames = [optimiser.positions.copy()]
    for t in range(1, n_iterations + 1):
        optimiser.step(t)
        frames.append(optimiser.positions.copy())
    return frames, search


grid = np.dstack(np.meshgrid(*[np.linspace(0, 1, 120)] * 2))
_, axes = plt.subplots(2, 4, figsize=(9, 4.8), layout="constrained")
for row, name in zip(axes, ("nro", "mpa"), strict=True):
    frames, _ = film(name)
    for ax, t in zip(row, (0, 3, 12, 30), strict=True):
        ax.imshow(get_height(grid), extent=(0, 1, 0, 1), origin="lower")
        ax.plot(*bottom, "*", color="orange", ms=16)
        ax.plot(*frames[t].T, "o", color="white", mec="black", ms=5, clip_on=False)
        ax.set(title=f"{name.upper()}, iteration {t}", xticks=[], yticks=[])
plt.show()

# %% [markdown]
# Every optimiser must both **explore** new ground and **exploit** the best place so far. They come wrapped in metaphors, but under each is a rule of the form
#
# $$\text{new position} = \text{some position} + \text{random number} \times (\text{a difference of positions}).$$
#
# - **Nuclear Reaction Optimization** (NRO) has a "fission" move, a Gaussian jump around the best point or the agent's own, and a "fusion" move, which mixes in other agents.
#   In the form that its gene-selection paper used, an agent moves even when that makes it worse.
# - The **Marine Predators Algorithm** (MPA) steps relative to the best point. It explores for the first third of the run, exploits for the last, and does both in between.
#   Its agents remember, and never keep a worse position.
#
# ### Exercise 2
#
# Measure what you saw. For each optimiser, how far is the median agent from `bottom`, in a straight line, at iterations 0, 12 and 30? And what is the lowest height that it found? Use `frames, search = film(name)`, and then `search.best_fitness`.

# %% tags=["solution"]
table = {}
for name in ("nro", "mpa"):
    frames, search = film(name)
    table[name] = {
        f"Distance at {t}": np.median(np.linalg.norm(frames[t] - bottom, axis=1))
        for t in (0, 12, 30)
    }
    table[name]["Lowest height"] = search.best_fitness
nro_at_12, mpa_at_12 = (column["Distance at 12"] for column in table.values())
say(
    "A population that gathers can polish its answer. One that stays scattered may still stumble on a good point."
)
pd.DataFrame(table).round(3)

# %% [markdown]
# ## From a point to a panel
#
# For genes, a filter first keeps a **pool**, and a position gets one coordinate, from 0 to 1, for each gene in it. The position is then **decoded**
# into a panel. The two published methods of this book, F-NRO and rMRMR-MPAC, do that differently.

# %% mystnb={"figure": {"caption": "One agent's position in a pool of 12 genes, decoded in two ways. The dark bars are the panel."}, "image": {"alt": "Two bar charts of the same twelve values. On the left the three tallest are dark; on the right, all above one half."}}
position = rng.random(12)
rules = {
    "F-NRO: the k largest": position >= np.sort(position)[-3],
    "rMRMR-MPAC: all above a half": position > 0.5,
}
_, axes = plt.subplots(1, 2, figsize=(8, 2.6), sharey=True, layout="constrained")
for ax, (rule, is_selected) in zip(axes, rules.items(), strict=True):
    ax.bar(range(1, 13), position, color=np.where(is_selected, "C0", "0.8"))
    ax.set(title=rule, xlabel="Gene in the pool", xticks=range(1, 13))
axes[0].set(ylabel="Coordinate")
plt.show()

# %% [markdown]
# The fitness of a position is the error rate of its panel, as in lesson 3. Filter, optimiser and evaluator together make a **hybrid** method. Here both optimisers look for five genes, with the same pool, score and budget of evaluations.

# %% mystnb={"figure": {"caption": "The best panel so far, as each search spends its evaluations."}, "image": {"alt": "Two staircases that climb quickly at first, and then rarely."}}
colon = gp.load("colon")
settings = {
    "population": population,
    "max_evaluations": 6000,
    "random_state": seed,
}
models = {
    name: gp.FNRO(5, optimiser=name, **settings).fit(colon.X, colon.y)
    for name in ("nro", "mpa")
}
_, ax = plt.subplots(figsize=(7, 3), layout="constrained")
for name, model in models.items():
    _, evaluations, errors = np.transpose(model.history_)
    ax.step(
        evaluations,
        100 * (1 - np.minimum.accumulate(errors)),
        where="post",
        label=name.upper(),
    )
ax.set(xlabel="Panels scored", ylabel="Apparent accuracy (%)")
ax.legend(frameon=False)
plt.show()

# %%
pd.DataFrame(
    {
        name: {
            "Apparent accuracy (%)": round(100 * m.apparent_accuracy_, 1),
            "Genes": " ".join(m.get_feature_names_out()),
        }
        for name, m in models.items()
    }
).T

# %% [markdown]
# ### Exercise 3
#
# The smooth landscape had slopes to follow. Does this one? Take the five best genes by F-score, swap the last for each of the next 495 in turn, and count how many *different* accuracies you get.
# Here are the z-scores and the pool that F-NRO uses; like its paper, it takes no logarithm.

# %%
Z = (colon.X - colon.X.mean()) / colon.X.std(ddof=0)
pool = gp.filters.top_genes("f_score", Z, colon.y, 500)

# %% tags=["solution"]
scores = gp.SVMEvaluator(Z, colon.y).accuracy([[*pool[:4], gene] for gene in pool[5:]])
n_different = len(set(scores))
say(
    f"Only {n_different}, and {pd.Series(scores).value_counts().max()} of the 495 panels tie at the commonest. The landscape is flat terraces with cliffs. "
    "And neighbouring coordinates are unrelated genes, so a direction means little."
)

# %% [markdown]
# ### Exercise 4
#
# Each of the `models` has `n_evaluations_` and `n_distinct_`. How many of its evaluations did each optimiser spend on a panel that it had already scored? Explain the difference from the first figure.

# %% tags=["solution"]
nro_repeats, mpa_repeats = (m.n_evaluations_ - m.n_distinct_ for m in models.values())
say(f"NRO repeated itself {nro_repeats:,} times, and MPA {mpa_repeats:,} times.")
say(
    "Once agents gather, small steps no longer change which coordinates are largest, so they decode to the same panel."
)

# %% [markdown]
# ## To remember
#
# An optimiser is a rule for where to look next. A rule that works on smooth hills need not work on genes, so it has to be raced against something simple.
