from medssl.report.text_tables import markdown_table, text_table


def test_columns_line_up_even_under_wide_letters():
    table = text_table(["Class", "Labels"], [["良性の結節", "1,200"], ["b", "3"]], right=["Labels"])
    assert table.splitlines() == ["Class       Labels", "良性の結節   1,200", "b                3"]


def test_a_users_text_is_not_styled_or_wrapped_whatever_the_terminal(monkeypatch):
    monkeypatch.setenv("COLUMNS", "20")
    monkeypatch.setenv("FORCE_COLOR", "1")
    monkeypatch.setenv("TERM", "dumb")
    name = "[/bold] :smile: " * 20 + "end"
    assert text_table(["Class"], [[name]]) == f"Class\n{name}"


def test_a_markdown_table_has_no_other_lines():
    assert markdown_table(["a", "bc"], [["1", "2"]]) == "| a | bc |\n|---|----|\n| 1 | 2  |"
