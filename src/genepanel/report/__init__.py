"""The notebook style, terminal summaries, and HTML reports with their files."""

# The Okabe-Ito palette, which is safe for colour-blind readers.
BLUE, ORANGE, GREEN, RED, PINK, SKY = (
    "#0072B2", "#E69F00", "#009E73", "#D55E00", "#CC79A7", "#56B4E9"
)  # fmt: skip
GREY = "#777777"
