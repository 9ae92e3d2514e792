"""Every command that reads a table can list the rows that it left out."""

import csv

import pytest

from retrace.cli import main
from retrace.io.bundled import DATA

TABLES = {
    "vectors pairs --metric euclidean --threshold 1": "id,a,b\nx,1,2\ny,1,2.5\n",
    "recommend": "user,item\n" + "".join(f"u{n % 20},i{n * 7 % 31}\n" for n in range(200)),
    "text duplicates": "".join((DATA / "app_descriptions.csv").read_text().splitlines(True)[:9]),
}


def run(command, folder, bad_rows):
    files = [str(folder / "in.csv"), "--out", str(folder / "out.csv"), "--bad-rows", str(bad_rows)]
    return main([*command.split(), *files, "--workspace", str(folder / "workspace")])


@pytest.mark.parametrize("command", TABLES)
def test_a_title_and_a_short_row_are_listed(command, tmp_path):
    (tmp_path / "in.csv").write_text(f"Exported today\n{TABLES[command]}short\n")
    assert run(command, tmp_path, tmp_path / "bad.csv") == 0
    listed = csv.DictReader((tmp_path / "bad.csv").read_text().splitlines())
    assert [(row["finding"], row["content"]) for row in listed][:2] == [
        ("Rows above the table", "Exported today"),
        ("Rows with too many or too few cells", "short"),
    ]


@pytest.mark.parametrize("name", ["in.csv", "out.csv"])
def test_the_list_replaces_neither_the_input_nor_the_output(name, tmp_path):
    (tmp_path / "in.csv").write_text(TABLES["recommend"])
    assert run("recommend", tmp_path, tmp_path / name) == 1
    assert (tmp_path / "in.csv").read_text() == TABLES["recommend"]
