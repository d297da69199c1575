# ---
# jupyter:
#   kernelspec:
#     display_name: Python 3
#     language: python
#     name: python3
# ---

# %% [markdown]
# # Lesson 5: write an optimiser, and race it
#
# Hundreds of optimisers have been published, and nearly every one beat its rivals in its own paper. Today you write one, and find out how to race it fairly.
#
# After this lesson you can:
#
# - write an optimiser in under 20 lines;
# - compare optimisers at an equal budget, over many runs;
# - tell a real lead from luck.

# %% tags=["parameters"]
seed = 0  # another number gives you other races
budget = 2000  # panels that each run may score
n_runs = 12  # for each optimiser

# %%
import matplotlib.pyplot as plt
import numpy as np
import pandas as pd
import seaborn as sns

import genepanel as gp
from genepanel.report.style import say, use_style
from genepanel.search import Optimiser

use_style()
colon = gp.load("colon")

# %% [markdown]
# ## An idea
#
# In lesson 4, a panel was the $k$ largest coordinates of a position. So the smallest useful change is to exchange two coordinates.

# %% mystnb={"figure": {"caption": "Exchanging the largest coordinate with a random one swaps one gene of the panel, and keeps the rest."}, "image": {"alt": "Two bar charts. The tallest bar has changed places with a short one, so one of the three dark bars has moved."}}
old = np.array([0.2, 0.95, 0.4, 0.1, 0.8, 0.3, 0.7, 0.5])
new = old[[0, 3, 2, 1, 4, 5, 6, 7]]
_, axes = plt.subplots(1, 2, figsize=(8, 2.4), sharey=True, layout="constrained")
for ax, position, title in zip(axes, (old, new), ("Before", "After"), strict=True):
    ax.bar(range(1, 9), position, color=np.where(position >= 0.7, "C0", "0.8"))
    ax.set(title=title, xlabel="Gene in the pool", xticks=range(1, 9))
axes[0].set(ylabel="Coordinate")
plt.show()

# %% [markdown]
# ## The code
#
# Subclass `Optimiser`, and write `step`. These are your tools:
#
# | Name | What it is |
# |---|---|
# | `self.positions`, `self.fitness` | A row for each agent, and its error rate |
# | `self.shape` | The numbers of agents and of coordinates |
# | `self.anyone()` | A random agent's number, for each agent |
# | `self.problem.best` | The best position so far |
# | `self.rng` | The random generator; use no other, or the run cannot be repeated |
# | `self.keep_better(candidates)` | Score a candidate for each agent, which moves only if it gains (or ties, with `or_equal=True`) |
# | `self.move_to(positions)` | Score them, and move every agent regardless |


# %%
class Swapper(Optimiser):
    """Each agent evaluates the best panel so far, with one gene swapped."""

    def step(self, t):
        n_agents, n_pool = self.shape
        candidates = np.tile(self.problem.best, (n_agents, 1))
        panel = np.argsort(self.problem.best)[-5:]
        for position in candidates:
            old_gene, new_gene = self.rng.choice(panel), self.rng.integers(n_pool)
            position[[old_gene, new_gene]] = position[[new_gene, old_gene]]
        self.keep_better(candidates)


# %% [markdown]
# ## A fair race
#
# Scoring panels is the cost of a search, so a fair race gives every runner the same number of **evaluations**. Everything else must be the same too: data, pool and score.
# Since runs differ by luck, each runner goes several times. And **random search**, which learns nothing, always runs: an optimiser that cannot beat it is not optimising.


# %% mystnb={"figure": {"caption": "Each dot is one run, at the same budget. Diamonds are means."}, "image": {"alt": "Dot plots of apparent accuracy for four optimisers. The clouds overlap widely."}}
def race(optimiser, budget=budget):
    """Return the apparent accuracy of each run, in percent."""
    settings = {"population": 50, "max_evaluations": budget}
    models = (
        gp.FNRO(5, optimiser=optimiser, random_state=1000 * seed + run, **settings)
        for run in range(n_runs)
    )
    return pd.Series(
        [100 * model.fit(colon.X, colon.y).apparent_accuracy_ for model in models]
    )


runs = pd.DataFrame(
    {
        "Random": race("random"),
        "NRO": race("nro"),
        "MPA": race("mpa"),
        "Swapper": race(Swapper),
    }
)
plt.figure(figsize=(7.5, 3.2), layout="constrained")
sns.swarmplot(runs, size=5, alpha=0.7)
sns.pointplot(runs, errorbar=None, linestyle="none", marker="D", color="black").set(
    ylabel="Apparent accuracy (%)"
)
plt.show()

# %% [markdown]
# Is a lead more than luck? The mean of $n$ runs with standard deviation $s$ is uncertain by about $s / \sqrt{n}$, its *standard error*. For two optimisers $a$ and $b$, trust a
# difference only if it exceeds about
#
# $$2 \sqrt{s_a^2 / n + s_b^2 / n}.$$


# %%
def format_difference(a, b):
    return f"{a.mean() - b.mean():+.1f} ± {2 * np.hypot(a.sem(), b.sem()):.1f} points"


pd.DataFrame(
    {
        "Mean apparent accuracy (%)": runs.mean().round(1),
        "Lead over random search": runs.apply(format_difference, b=runs.Random),
    }
).iloc[1:]

# %% [markdown]
# `gp.compare` runs such a race for you, with new seeds, and adds random search by itself. It asks the same question with Wilcoxon's test, which ranks the differences between paired runs.
# Each verdict is on a rival, against the first optimiser. It allows for making three tests at once, so it is stricter than our rule, and *unclear* can mean too few runs.
# The book's page *Compare optimisers* goes on from here to the tables of a paper.

# %%
result = gp.compare(
    [Swapper, "nro", "mpa"],
    "colon",
    protocol="fnro",
    n_runs=n_runs,
    budget=budget,
    population=50,
    held_out_repeats=0,
    random_state=seed,
    store=False,
    progress=False,
)
result.tests().round(3)

# %% [markdown]
# ### Exercise 1
#
# `Swapper` follows one leader, and can get stuck with it. Write `Loners`, in which every agent swaps one gene of its *own* panel of five. Race it. Is independence worth its cost at this budget?


# %% tags=["solution"]
class Loners(Optimiser):
    def step(self, t):
        candidates = self.positions.copy()
        for position in candidates:
            old_gene = self.rng.choice(np.argsort(position)[-5:])
            new_gene = self.rng.integers(len(position))
            position[[old_gene, new_gene]] = position[[new_gene, old_gene]]
        self.keep_better(candidates, or_equal=True)  # accept ties, to cross plateaus


say(
    f"Against Swapper: {format_difference(race(Loners), runs.Swapper)}. Fifty climbers share the budget, so each gets only {budget // 50} tries."
)

# %% [markdown]
# ### Exercise 2
#
# Cheat. `race` random search with five times the budget. By how many points does its mean lead NRO's, in `runs`? Many papers compare at equal *iterations*; how could that hide the same trick?

# %% tags=["solution"]
long_runs = race("random", 5 * budget)
unfair_lead = long_runs.mean() - runs.NRO.mean()
say(
    f"The lead is {format_difference(long_runs, runs.NRO)}. An optimiser that calls `keep_better` five times in one `step` "
    "takes the same number of iterations, and gets five times the evaluations."
)

# %% [markdown]
# ### Exercise 3
#
# Cheat again. Report random search's *best* run beside NRO's *mean*. How large a lead can you claim?

# %% tags=["solution"]
claimed_lead = runs.Random.max() - runs.NRO.mean()
say(
    f"{claimed_lead:+.1f} points, for a method that learns nothing. Compare like with like, and show the spread."
)

# %% [markdown]
# ### Exercise 4
#
# Invent your own, with a metaphor if you like, and call the class `Mine`. Beat random search by more than the margin. Would it still, with another `seed`?


# %% tags=["solution"]
class Mine(Optimiser):
    """Uniform crossover of each agent with the fitter of two random agents."""

    def step(self, t):
        a, b = self.anyone(), self.anyone()
        parents = self.positions[np.where(self.fitness[a] < self.fitness[b], a, b)]
        mask = self.rng.random(self.shape) < 0.3
        self.keep_better(np.where(mask, parents, self.positions), or_equal=True)


say(
    f"Against random search: {format_difference(race(Mine), runs.Random)}. If you tried many ideas on the same seeds, the best was partly lucky, so race it on new ones."
)

# %% [markdown]
# ## To remember
#
# Equal budgets, many runs, and random search as the baseline. And a warning: today's winner is the best at raising an *apparent* accuracy. The next lesson asks whether that is worth winning.
