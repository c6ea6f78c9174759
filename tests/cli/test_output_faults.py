"""Full disks, closed pipes and kills, met by a real process."""

import os
import resource
import signal
import subprocess
import sys
from pathlib import Path

import pytest
from command_line import streamlang

from streamlang.app import open_output

ADDRESSES = b"10.1.2.3\n" * 400_000
ROUTE = [sys.executable, "-m", "streamlang", "run", "route", "table.txt", "-"]
OLD = {"result": b"old\n"}


@pytest.fixture(autouse=True)
def folder(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    Path("table.txt").write_text("10.0.0.0/8 core\n")
    Path("out").mkdir()
    Path("out/result").write_bytes(OLD["result"])


def left():
    return {path.name: path.read_bytes() for path in Path("out").iterdir()}


def has_unnamed_files():
    try:
        os.close(os.open("out", os.O_TMPFILE | os.O_WRONLY))
    except (OSError, AttributeError):
        return False
    return True


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no /dev/full")
@pytest.mark.parametrize("addresses", [ADDRESSES[:9], ADDRESSES], ids=["short", "long"])
def test_a_full_disk_behind_standard_output(addresses):
    with open("/dev/full", "wb") as full:
        done = subprocess.run(ROUTE, input=addresses, stdout=full, stderr=-1)
    assert (done.returncode, done.stderr) == (2, b"streamlang: output: No space left on device\n")


@pytest.mark.skipif(not os.path.exists("/dev/full"), reason="there is no /dev/full")
def test_a_report_that_cannot_be_written_is_named_and_the_old_results_stay():
    finished = streamlang("run route -o out/result --report /dev/full")
    assert finished.complaint == "streamlang: /dev/full: cannot write: No space left on device\n"
    assert left() == OLD


def test_a_disk_that_fills_while_a_file_is_written_leaves_the_old_one():
    def little_room():
        resource.setrlimit(resource.RLIMIT_FSIZE, (1 << 20, 1 << 20))

    command = [*ROUTE, "-o", "out/result"]
    done = subprocess.run(command, input=ADDRESSES, stderr=-1, preexec_fn=little_room)
    assert done.stderr == b"streamlang: out/result: cannot write: File too large\n"
    assert (done.returncode, left()) == (2, OLD)


def test_a_pipe_that_closes_in_the_middle_of_a_stream():
    Path("addresses.txt").write_bytes(ADDRESSES)
    with subprocess.Popen([*ROUTE[:-1], "addresses.txt"], stdout=-1, stderr=-1) as process:
        process.stdout.read(100_000)
        process.stdout.close()
        assert (process.stderr.read(), process.wait()) == (b"", 141)


@pytest.mark.parametrize("blow", [signal.SIGKILL, signal.SIGTERM])
def test_a_kill_while_a_file_is_written_leaves_the_old_one(blow):
    with subprocess.Popen([*ROUTE, "-o", "out/result"], stdin=-1) as process:
        # This returns only when most of it has been read, and so some of it has been answered.
        process.stdin.write(4 * ADDRESSES)
        process.stdin.flush()
        process.send_signal(blow)
        assert process.wait() == -blow
    assert left()["result"] == OLD["result"]
    assert left() == OLD or not has_unnamed_files()


def test_without_unnamed_files_a_draft_takes_their_place(monkeypatch):
    monkeypatch.delattr(os, "O_TMPFILE", raising=False)
    with open_output("out/result") as file:
        file.write(b"new\n")
        assert len(left()) == 2 and left()["result"] == OLD["result"]
    assert left() == {"result": b"new\n"}
