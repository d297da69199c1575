import pandas as pd

from genepanel_book.tables import render_sortable_table


def test_sortable_table_on_header_click_sorts_rows(phone):
    table = pd.DataFrame({"Name": ["<b>b", "c", "a"], "Size": [10, 9, 100]})
    phone.set_content(render_sortable_table(table).data)
    for column_name, expected_first in ("Size", "c"), ("Size", "a"), ("Name", "<b>b"):
        phone.get_by_role("button", name=column_name).click()
        assert phone.locator("tbody td").first.inner_text() == expected_first
