import json
import subprocess
import sys

import pytest
from matplotlib.image import imread

from statorbench.benchmarks.catalogue import STUDIES
from statorbench.benchmarks.study import load_study
from statorbench.recordings import write_dataset

IMPORTS = """
import sys
from statorbench.cli.main import main
main(sys.argv[1:], standalone_mode=False)
print(*sys.modules, file=sys.stderr)
"""


@pytest.fixture
def data_file(tmp_path, make_dataset, monkeypatch):
    monkeypatch.chdir(tmp_path)
    data = make_dataset(labels=("healthy", "[bold]a", "$b"))
    write_dataset("data.h5", data.header, data.pieces())
    return tmp_path / "data.h5"


@pytest.mark.parametrize(
    ("arguments", "unwanted"),
    [
        ("--help", {"numpy", "pydantic", "rich"}),
        ("list", {"numpy", "pydantic"}),
        ("info data.h5", {"torch", "numba"}),
        ("generate quickstart --recordings 4 -o new.h5", {"torch"}),
    ],
)
def test_light_commands_import_nothing_heavy(data_file, arguments, unwanted):
    run = subprocess.run(
        [sys.executable, "-c", IMPORTS, *arguments.split()], capture_output=True, text=True, check=True
    )
    assert not unwanted & set(run.stderr.split())


def test_info_counts_the_classes(data_file, command):
    summary = json.loads(command("info", data_file, "--json").stdout)
    assert summary["classes"]["$b"] == {"recordings": 20, "groups": 20}
    assert "[bold]a" in command("info", data_file).stdout


def test_plot_draws_and_replaces_only_by_force(data_file, command):
    assert [command("plot", data_file, *force).exit_code for force in ([], [], ["--force"])] == [0, 2, 0]
    assert imread("data.png").std() > 0


@pytest.mark.parametrize("name", ["info", "plot", "audit"])
@pytest.mark.parametrize("share", [0, 0.01, 0.5, 0.99])
def test_a_truncated_file_gets_one_message(data_file, command, name, share):
    content = data_file.read_bytes()
    (data_file.parent / "cut.h5").write_bytes(content[: int(share * len(content))])
    result = command(name, "cut.h5")
    assert (result.exit_code, result.stdout, len(list(data_file.parent.iterdir()))) == (2, "", 2)
    assert "cut.h5 is cut short" in result.stderr


def test_list_names_all_kinds_and_prints_toml(command):
    listed = json.loads(command("list", "--json").stdout)
    assert list(listed) == ["machines", "recipes", "datasets", "learners", "studies"]
    assert all(command("list", name).stdout.startswith("# ") for names in listed.values() for name in names)
    assert "Did you mean itsc?" in command("list", "itcs").stderr


@pytest.mark.parametrize("name", STUDIES)
def test_built_in_studies_are_valid(name):
    assert load_study(name)[0].complete_experiments(name)
