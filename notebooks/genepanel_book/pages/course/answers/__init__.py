"""Expected answers to the exercises, one module per lesson.

``lesson_1.solve_exercise_2`` computes the answers to that exercise. Its arguments are
the lesson's variables of the same names, which distributed notebooks fix.
"""
