"""Write the invented workbooks in this directory. Needs xlwt, XlsxWriter and odfpy."""

if __name__ == "__main__":
    from datetime import datetime

    import pandas as pd
    import xlsxwriter
    import xlwt

    HEADER = ["gene", "s1", "s2", "s3", "s4"]
    VALUES = [-2.5, 0.25, 60.5, 400]

    for epoch in 1900, 1904:
        book = xlwt.Workbook()
        book.dates_1904 = epoch == 1904
        sheet = book.add_sheet("values")
        for i, row in enumerate([HEADER, ["TP53", *VALUES], ["MYC", *VALUES]]):
            style = xlwt.easyxf(num_format_str="d-mmm" if i == 1 else "General")
            for j, cell in enumerate(row):
                sheet.write(i + 2, j + 1, cell, style)
        book.save(f"dated_{epoch}.xls")

    with xlsxwriter.Workbook("placeholder_formula.xlsx") as book:
        sheet = book.add_worksheet("values")
        for i, row in enumerate([HEADER, ["TP53", *VALUES], ["MYC", "=B2*2", 1, 2, 3]]):
            sheet.write_row(i, 0, row)

    rows = [["TP53", datetime(1900, 1, 5), 1, 2, 3], ["MYC", *VALUES]]
    pd.DataFrame(rows, columns=HEADER).to_excel("dated.ods", index=False)
