"""The course: exercise checks, handouts, nbgrader assignments and slides."""
