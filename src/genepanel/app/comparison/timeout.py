"""A watchdog timeout for an optimiser that stops evaluating the fitness.

A budget of evaluations cannot end a loop that makes none, so a second thread raises an
exception in the first. That works in any worker and on any system, but only between two
lines of Python: it cannot interrupt compiled code.
"""

import ctypes
import threading
import time
from typing import Any, Self

from genepanel._utils.arrays import Floats
from genepanel.search import Optimiser

N_CHECKS_PER_TIMEOUT = 4


class OptimiserTimeout(BaseException):
    """The optimiser requested no fitness within the timeout."""


class Watchdog:
    """Context manager that applies `timeout_seconds` to a wrapped optimiser."""

    def __init__(self, timeout_seconds: float) -> None:
        self.timeout_seconds = timeout_seconds
        self._idle_since: float | None = None  # None while the evaluator runs
        self._finished, self._lock = threading.Event(), threading.Lock()

    def __enter__(self) -> Self:
        thread_id = threading.get_ident()
        threading.Thread(target=self._poll_timer, args=[thread_id], daemon=True).start()
        return self

    def __exit__(self, *_: object) -> None:
        with self._lock:
            self._finished.set()

    def wrap_optimiser(self, optimiser: type[Optimiser]) -> type[Optimiser]:
        """Return a subclass of `optimiser` whose fitness requests reset the timer."""
        watchdog = self

        class TimedOptimiser(optimiser):  # type: ignore[valid-type, misc]
            reads_fitness = optimiser.reads_fitness

            def __init__(self, problem: Any) -> None:
                watchdog._wrap_evaluate(problem)
                super().__init__(problem)

        TimedOptimiser.__name__ = optimiser.__name__  # for its error messages
        return TimedOptimiser

    def _wrap_evaluate(self, problem: Any) -> None:
        evaluate = problem.evaluate

        def evaluate_with_timer(positions: Floats) -> Floats:
            self._idle_since = None  # a slow classifier's time does not count
            try:
                return evaluate(positions)
            finally:
                self._idle_since = time.monotonic()

        problem.evaluate, self._idle_since = evaluate_with_timer, time.monotonic()

    def _poll_timer(self, thread_id: int) -> None:
        while not self._finished.wait(self.timeout_seconds / N_CHECKS_PER_TIMEOUT):
            with self._lock:
                idle_since = self._idle_since
                has_expired = (
                    idle_since and time.monotonic() - idle_since > self.timeout_seconds
                )
                if has_expired and not self._finished.is_set():
                    ctypes.pythonapi.PyThreadState_SetAsyncExc(
                        ctypes.c_ulong(thread_id), ctypes.py_object(OptimiserTimeout)
                    )
