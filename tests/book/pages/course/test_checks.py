"""Test every lesson's checks with a non-default seed and non-default parameters."""

import numpy as np
import pandas as pd
import pytest

from genepanel.search import Optimiser
from genepanel_book.pages.course import checks, exercises
from genepanel_book.pages.course.exercises import Exercise, get_exercise
from genepanel_book.pages.course.handouts import format_blanks, make_handout
from genepanel_book.pages.course.lessons import (
    enumerate_solutions,
    get_lesson_number,
    list_lessons,
)
from genepanel_book.pages.sources import set_parameters

SEED = 13
PARAMETER_OVERRIDES = {
    2: {"n_genes": 12},
    3: {"n_neighbors": 3},
    4: {"population": 20},
    5: {"n_runs": 8},
    6: {"n_genes": 3},
    7: {"n_genes": 3, "n_runs": 4},
    8: {"n_runs": 3},
    9: {"n_genes": 8},
    10: {"n_genes": 15},
    11: {"n_genes": 4, "prevalence": 0.03},
    12: {"n_genes": 4, "n_known": 4},
}

# (lesson, exercise): faulty code to run after the solution, and part of its hint.
COMMON_MISTAKES = {
    (1, 1): ("times_brighter = np.ptp(sample_means)", "doublings"),
    (1, 2): ("n_misplaced = sum(line.predict(Z[[gene_1, gene_2]]) == y)", "gets right"),
    (1, 3): (
        "n_above_luck = sum(gaps(y) > np.quantile([*map(gaps, shuffles)], 0.95))",
        "only the widest",
    ),
    (1, 4): ("held_out_shuffled = model.score(Z[:40], shuffled[:40])", "training"),
    (2, 1): ("f_by_hand = lambda x, y, f=f_by_hand: 1 / f(x, y)", "on top"),
    (2, 2): ("best_filter = 'F_score '", "class means"),
    (2, 3): (
        "mrmr_correlation = X[panels['mRMR']].corr().abs().mean().mean()",
        "with itself",
    ),
    (2, 4): (
        "twins_by_mrmr = len(twins & set(gp.filters.top_genes('mrmr', padded, y, 6)))",
        "gives numbers",
    ),
    (3, 2): (
        "svm = SVC(kernel='linear')\n"
        "leave_one_out = lambda g: svm.fit(Z[:, g], y).score(Z[:, g], y)",
        "must not be trained on",
    ),
    (3, 3): ("lazy_balanced = lazy_accuracy", "same weight"),
    (4, 1): ("n_panels = math.prod(range(1996, 2001))", "order"),
    (4, 2): ("mpa_at_12 = np.linalg.norm(frames[12] - bottom, axis=1).mean()", "mean"),
    (4, 3): ("n_different = len(scores)", "once"),
    (4, 4): ("mpa_repeats = models['mpa'].n_distinct_", "were new"),
    (5, 2): ("unfair_lead = runs.NRO.mean() - long_runs.mean()", "Subtract NRO's"),
    (5, 3): ("claimed_lead = runs.Random.max() - runs.NRO.max()", "best against best"),
    (5, 4): ("class Mine(Swapper): pass", "of your own"),
    (6, 1): ("on_new_patients = model.apparent_accuracy_", "who chose the genes"),
    (6, 2): ("chosen_inside = chosen_first", "training rows alone"),
    (6, 3): ("reported = found['Noise'].balanced_accuracy", "whole table"),
    (7, 1): ("stability = lambda t, p, s=stability: 1 - s(t, p)", "from 1"),
    (7, 3): ("worst_fold = found.calls.eq(y, axis=0).mean().min()", "whole repeat"),
    (8, 3): ("nro_lead = 100 * (random_runs - nro_runs).mean()", "Subtract random"),
    (8, 4): ("on_shuffled = max(data.classes.values()) / len(data.y)", "baseline"),
    (8, 5): ("held_out_balanced = assessment.accuracy", "not balanced"),
    (9, 1): ("log_cpm = lambda t: np.log2(1e6 * t / t.sum() + 1)", "row's total"),
    (9, 2): ("faint_share = (ratio >= 2).mean()[counts.mean() < 5].mean()", "halvings"),
    (9, 3): ("by_depth = (1 / b_over_a(bloody)).median()", "on top"),
    (10, 1): ("by_patient = by_sample", "groups=patients"),
    (10, 2): ("n_pairs = is_similar.sum()", "diagonal"),
    (10, 3): ("within_june = is_correct[in_june].mean()", "not balanced"),
    (10, 4): (
        "means = measured['apart'][markers].groupby(y).mean()\n"
        "gap_apart = (means.loc['B'] - means.loc['A']).mean()",
        "own mean",
    ),
    (11, 1): ("sensitivity = trial.ill[trial.score >= 0].mean()", "by the ill"),
    (11, 2): ("auc = (sensitivity + specificity) / 2", "not the calls"),
    (11, 3): ("new_sensitivity = (sorted_scores >= cut_off).mean()", "Measure it in"),
    (11, 4): ("ppv_screening = ppv_trial", "prevalence"),
    (12, 1): ("auc = roc_auc_score(y_away, model.predict(X_away) == 'B')", "scores"),
    (12, 2): ("translate = lambda t: (t - t.mean()) / t.std()", "z-scores"),
    (12, 3): (
        "alarmed_clinic = np.mean(model.predict(translate(X_clinic)) == 'B')",
        "class A alone",
    ),
}


class NoOpOptimiser(Optimiser):
    def step(self, t):
        self.keep_better(self.positions.copy())


@pytest.fixture
def messages(monkeypatch, no_kernel):
    """Capture the messages that the checks display."""
    texts = []
    monkeypatch.setattr(checks, "say", texts.append)
    return texts


def make_wrong_answer(answer_type, value):
    """Return a value of the same type as `value`, just outside the tolerance."""
    if answer_type is exercises.OPTIMISER:
        return NoOpOptimiser
    if answer_type is exercises.FUNCTION:
        return lambda *arguments: 1.03 * value(*arguments) + 0.01
    if answer_type is exercises.NAME:
        return "chi_square"
    if answer_type is exercises.COUNT:
        return value + 1
    if answer_type is exercises.POINTS:
        return value + 0.1
    if answer_type is exercises.NUMBER:
        return value + 0.01 + 0.02 * abs(value)
    return np.where(np.less(value, 0.5), np.add(value, 0.01), np.subtract(value, 0.01))


@pytest.mark.slow
@pytest.mark.parametrize("lesson", list_lessons())
def test_checker_each_exercise_accepts_only_correct_answer(
    lesson, messages, monkeypatch
):
    lesson_number, variables, lesson_variables = get_lesson_number(lesson), {}, {}
    notebook = make_handout(lesson, solutions=True, seed=SEED)
    notebook = set_parameters(notebook, PARAMETER_OVERRIDES.get(lesson_number, {}), "")
    for cell, number in enumerate_solutions(notebook):
        exercise = number and get_exercise(lesson_number, number)
        if isinstance(exercise, Exercise):
            verify_exercise(
                number, exercise, cell.source, variables, messages, monkeypatch
            )
            # A check's inputs must come from the lesson's cells, not from a solution.
            assert all(
                variables[name] is lesson_variables[name]
                for name in exercise.required_variables
            )
        elif cell.cell_type == "code" and not cell.source.startswith("check("):
            previous_variables = dict(variables)
            exec(cell.source, variables)
            if not exercise:
                lesson_variables |= {
                    k: v
                    for k, v in variables.items()
                    if v is not previous_variables.get(k)
                }
    assert messages.count("✓ **Right.**") >= 4


def verify_exercise(number, exercise, solution, variables, messages, monkeypatch):
    check = variables["check"]
    assert not set(exercise.answer_types) & set(variables), (
        "a blank would inherit a value"
    )
    for blank in "", format_blanks(exercise):
        exec(blank, variables)
        check(number)
        assert messages[-1].count("has no answer yet") == len(exercise.answer_types)

    exec(solution, variables)
    answers = exercise.compute_answers(variables)
    with monkeypatch.context() as patch:  # compute the expected answers once
        patch.setattr(Exercise, "compute_answers", lambda self, variables: answers)
        check(number)
        assert messages[-1] == "✓ **Right.**"
        for name, answer_type in exercise.answer_types.items():
            correct_value = variables[name]
            variables[name] = make_wrong_answer(answer_type, correct_value)
            (error,) = check.find_errors(number)
            assert error.startswith(f"`{name}` is not right.")
            check.form(number)
            with pytest.raises(AssertionError, match=name):
                check.mark(number)
            variables[name] = correct_value
        if mistake := COMMON_MISTAKES.get((check.lesson, number)):
            code, hint = mistake
            exec(code, mistaken_variables := dict(variables))
            assert hint in get_feedback(check.lesson, number, **mistaken_variables)


def get_feedback(lesson, number, **variables):
    return " ".join(checks.Checker(lesson, variables).find_errors(number))


@pytest.mark.parametrize(
    ("accuracy", "balanced", "message"),
    [
        (0.75, 0.5, ""),
        (np.array([0.754]), pd.Series([0.5]), ""),
        (0.75, 0.75, "`lazy_balanced` is not right. Give each class the same weight."),
        (75, 0.5, "`lazy_accuracy` should be a fraction from 0 to 1."),
        *[
            (invalid_value, 0.5, "`lazy_accuracy` should be a fraction from 0 to 1.")
            for invalid_value in (
                "75%",
                None,
                np.nan,
                True,
                [0.75, 0.75],
                [1, [2]],
                len,
            )
        ],
    ],
)
def test_checker_wrong_type_or_value_is_rejected(accuracy, balanced, message):
    y = ["Tumor", "Tumor", "Tumor", "Normal"]
    assert (
        get_feedback(3, 3, y=y, lazy_accuracy=accuracy, lazy_balanced=balanced)
        == message
    )


def test_checker_missing_lesson_variable_is_named_in_message():
    assert "Run the cells above first: `logged`" in get_feedback(1, 1, times_brighter=3)


def test_checker_function_answer_is_compared_by_output():
    counts = pd.DataFrame([[0, 5, 90], [7, 300, 2]])

    def check_function(log_cpm):
        return get_feedback(9, 1, counts=counts, log_cpm=log_cpm)

    assert (
        check_function(lambda t: np.log2(1e6 * t.values / t.values.sum(1)[:, None] + 1))
        == ""
    )
    assert "KeyError" in check_function(lambda t: t["absent"])
    assert "is not right" in check_function(lambda t: None)


@pytest.mark.parametrize(
    ("candidates_code", "method_name", "hint"),
    [
        ("self.positions.copy()", "keep_better", ""),
        ("self.positions", "keep_better", "Change a copy"),
        ("self.positions.copy()", "move_to", "Change a copy"),
        ("np.tile(self.problem.best, (50, 1))", "keep_better", "own row"),
    ],
)
def test_checker_faulty_optimiser_gets_matching_hint(
    candidates_code, method_name, hint
):
    class Loners(Optimiser):
        def step(self, t):
            candidates = eval(candidates_code)
            for position in candidates:
                pair = [position.argmax(), self.rng.integers(len(position))]
                position[pair] = position[pair[::-1]]
            getattr(self, method_name)(candidates)

    message = get_feedback(5, 1, Loners=Loners)
    assert hint in message and bool(hint) == bool(message)
