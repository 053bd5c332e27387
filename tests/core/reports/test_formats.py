import io
import subprocess
import sys

import openpyxl

from rubylab_tui.core.reports.formats.registry import RUN_FORMATS
from rubylab_tui.core.reports.formats.report import Report
from rubylab_tui.core.reports.text.content import ReportContent
from rubylab_tui.core.reports.text.tables import TextTable


def test_listing_the_extensions_imports_no_format():
    code = (
        "import sys\n"
        "from rubylab_tui.core.reports.formats.registry import RUN_FORMATS\n"
        "print(*RUN_FORMATS.names())\n"
        "print(*(name.rpartition('.')[2] for name in sys.modules if '.reports.formats.' in name))"
    )
    printed = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True, check=True).stdout
    assert printed.splitlines() == [".html .md .csv .xlsx .jsonl .xml", "registry"]


def test_a_table_named_by_a_plugin_gets_a_sheet_name_that_excel_accepts():
    table = TextTable("Checks of team/style[1]", ("Check",), [["tone"]])
    content = ReportContent(title="Run", lines=[], tables=[table], failures=[])
    book = openpyxl.load_workbook(io.BytesIO(b"".join(RUN_FORMATS.load(".xlsx")(Report(lambda: content, {})))))
    assert book.sheetnames[-1] == "Checks of team_style_1_"
