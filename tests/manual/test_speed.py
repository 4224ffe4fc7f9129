from docs.speed import CHART, PAGE, ROW, chart, with_figures
from docs.transcripts import ROOT


def test_the_chart_shows_the_figures_of_the_page():
    assert CHART.read_text() == chart(PAGE.read_text()), "run python -m docs.speed"


def test_every_speedup_names_a_benchmark():
    page = PAGE.read_text()
    rows = list(ROW.finditer(page))
    assert len(rows) == page.count("× <!--") == page.count("×") - page.count(" × ")
    for row in rows:
        assert (ROOT / "benchmarks" / f"{row['source'].split(';')[0]}.py").exists()


def test_figures_come_from_the_named_row(tmp_path, capsys):
    table = (
        "### {} items\n\n|  | us | peer | speed-up |\n"
        "| exp2 | 1 s | 2 s | 2.0× |\n| exp | {} s | 90 s | {}× |\n\n"
    )
    (tmp_path / "core.txt").write_text(table.format(5, 2, 45.2) + table.format(7, 30, 3.0))
    page = (
        "| a | b | {} | {}× <!-- core; 7 items; exp --> |\n| a | b | | 1× <!-- core; 7; log --> |"
    )
    assert with_figures(page.format("1 ms", 9), tmp_path) == page.format("30 s", 3.0)
    assert "no row 'log'" in capsys.readouterr().err
