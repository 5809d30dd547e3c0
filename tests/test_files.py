"""Outputs never destroy a file, whichever command or function writes them."""

import os
import shutil
import subprocess
import sys
from pathlib import Path

import pytest

from dosefit import InputError, read, write_report
from dosefit.core import files
from dosefit.readers import write_table
from dosefit.readers.inspection import inspect_record

DIARY = "time,glucose_mmol_l\n2024-05-14 10:00,5\n2024-05-14 10:05,6\n"
posix = pytest.mark.skipif(os.name != "posix", reason="uses POSIX permissions, limits or pipes")


@pytest.fixture(autouse=True)
def two_diaries(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for name in ("a.csv", "b.csv"):
        Path(name).write_text(DIARY)


@pytest.mark.parametrize(
    "command",
    [
        "dose --report a.csv b.csv",  # what the shell makes of --report *.csv
        "convert --out a.csv b.csv",
        "backtest --predictions a.csv b.csv",
        "trial paper-24h --csv a.csv",
        "trial paper-24h --report a.csv",
        "design paper-24h --out a.csv",
    ],
)
def test_no_command_replaces_a_persons_file(dosefit, command):
    run = dosefit(*command.split())
    assert (run.status, run.out) == (2, "")
    assert "a.csv exists and is not a" in run.err
    assert Path("a.csv").read_text() == DIARY


def report(record, path):
    write_report(path, inspect_record(record))


WRITERS = [(report, "out.html"), (write_table, "out.csv"), (write_table, "out.xlsx")]


@posix
@pytest.mark.parametrize(("write", "name"), WRITERS)
def test_a_writer_replaces_only_its_own_kind_and_keeps_the_mode(write, name):
    record, out = read("b.csv"), Path(name)
    out.touch(0o600)  # as mktemp leaves it
    write(record, out)
    out.chmod(0o640)
    write(record, out)
    assert out.stat().st_mode & 0o777 == 0o640
    for other_write, other_name in WRITERS:
        other_write(record, other_name)
        if other_name != name:
            shutil.copy(other_name, other := Path(f"other{out.suffix}"))
            with pytest.raises(InputError, match="left as it is"):
                write(record, other)
            assert other.read_bytes() == Path(other_name).read_bytes()
    out.chmod(0o444)
    with pytest.raises(InputError, match="write-protected"):
        write(record, out)


@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
def test_rows_that_were_typed_into_a_table_are_replaced_only_when_told(dosefit, name):
    from openpyxl import load_workbook

    command, out = ("convert", "a.csv", "--out", name), Path(name)
    assert [dosefit(*command).status for _ in range(2)] == [0, 0]
    if name == "out.csv":
        out.write_text(out.read_text() + out.read_text().splitlines()[-1] + "\n")
    else:
        book = load_workbook(out)
        book.active.append(["2024-05-20T07:00:00", 3.1])
        book.save(out)
    typed, run = out.read_bytes(), dosefit(*command)
    assert (run.status, out.read_bytes()) == (2, typed)
    assert "--replace" in run.err
    assert dosefit(*command, "--replace").status == 0
    assert out.read_bytes() != typed
    assert "is an input" in dosefit("convert", "a.csv", "--out", "a.csv", "--replace").err


def test_a_table_is_not_written_over_its_own_source():
    write_table(read("a.csv"), "plain.csv")
    with pytest.raises(InputError, match="is an input"):
        write_table(read("plain.csv"), "plain.csv")


@pytest.mark.parametrize("command", ["convert a.csv --out", "backtest a.csv --predictions"])
def test_two_outputs_cannot_share_a_path(dosefit, command, tmp_path):
    run = dosefit(*command.split(), "out", "--report", tmp_path / "out")
    assert (run.status, Path("out").exists()) == (2, False)
    assert "Two outputs" in run.err


@posix
def test_a_private_file_is_private_while_it_is_rewritten():
    Path("out.csv").touch(0o600)
    with files.whole_file(Path("out.csv"), files.TABLE) as scratch:
        assert scratch.stat().st_mode & 0o077 == 0


@posix
@pytest.mark.parametrize("name", ["x" * 300, "loop"])
def test_an_impossible_path_gets_a_message(dosefit, name):
    Path("loop").symlink_to("loop")
    run = dosefit("inspect", "a.csv", "--report", name)
    assert (run.status, run.err[:12]) == (2, "Cannot write")


def command_line(*arguments, **options):
    command = [sys.executable, "-m", "dosefit", *arguments]
    return subprocess.run(command, stderr=subprocess.PIPE, text=True, **options)


@posix
def test_a_full_disk_leaves_the_earlier_file_and_no_scratch():
    import resource

    report(read("a.csv"), "out.html")
    earlier, limits = Path("out.html").read_bytes(), resource.getrlimit(resource.RLIMIT_FSIZE)
    resource.setrlimit(resource.RLIMIT_FSIZE, (2_000_000, limits[1]))
    try:
        with pytest.raises(InputError, match=r"Cannot write out\.html"):
            report(read("b.csv"), "out.html")
    finally:
        resource.setrlimit(resource.RLIMIT_FSIZE, limits)
    assert Path("out.html").read_bytes() == earlier
    assert sorted(path.name for path in Path().iterdir()) == ["a.csv", "b.csv", "out.html"]


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs /dev/full")
def test_a_full_disk_under_stdout_gets_a_message():
    with Path("/dev/full").open("w") as full:
        run = command_line("inspect", "a.csv", "--json", stdout=full)
    assert (run.returncode, len(run.stderr.splitlines())) == (2, 1)
    assert "No space left" in run.stderr


@posix
def test_the_report_is_written_after_the_pipe_has_closed():
    reader, writer = os.pipe()
    os.close(reader)
    run = command_line("inspect", "a.csv", "b.csv", "--report", "out.html", stdout=writer)
    os.close(writer)
    assert (run.returncode, run.stderr) == (0, "")
    assert files.REPORT.recognises(Path("out.html"))


@posix
@pytest.mark.parametrize("name", ["out.csv", "out.xlsx"])
def test_a_terminated_convert_leaves_no_temporary_file(name, tmp_path):
    program = """if True:
        import os, pathlib, signal, sys
        from dosefit.cli import main
        pathlib.Path.replace = lambda *_: os.kill(os.getpid(), signal.SIGTERM)
        main(sys.argv[1:])
    """
    example = Path(__file__).parents[1] / "examples" / "type2-pen.csv"
    command = [sys.executable, "-c", program, "convert", example, "--out", tmp_path / name]
    assert subprocess.run(command, env=os.environ | {"TMPDIR": str(tmp_path)}).returncode == 143
    assert {path.name for path in tmp_path.iterdir()} == {"a.csv", "b.csv"}
