"""Keep the pages' sources out of doctest collection, which would import them."""

# It loads genepanel_book.commands, which fails if that is imported first.
import genepanel.app.cli  # noqa: F401


def pytest_ignore_collect(collection_path):
    if (
        collection_path.suffix == ".py"
        and "genepanel_book" not in collection_path.parts
    ):
        return True
    return None
