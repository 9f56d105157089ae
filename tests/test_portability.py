"""The commands that need no broker run without the modules that Windows lacks.

Windows itself is not run. `.ci/run` also has mypy look for functions that it lacks.
"""

import sys

from tests.tools import succeed

WITHOUT_POSIX = """
import importlib, sys
sys.modules |= dict.fromkeys(["fcntl", "grp", "pty", "pwd", "resource", "termios", "tty"])
importlib.import_module(sys.argv[1]).main(sys.argv[2:])
"""


def test_the_commands_that_need_no_broker(tmp_path):
    def run(arguments, package="stream_acq"):
        return succeed(
            sys.executable, "-c", WITHOUT_POSIX, f"{package}.cli", *arguments.split(), cwd=tmp_path
        )

    assert "serve" in run("--help").stdout
    run("generate latin --size 4 --examples 600 --output latin.csv")
    assert "[variables" in run("init latin.csv").stdout
    assert "alldifferent" in run("learn latin.csv --state state").stdout
    (tmp_path / "model.json").write_text(run("model --state state --format json").stdout)
    assert run("solve model.json").stdout
    assert run("network --state state --max-parents 1").stdout
    assert "<html" in run("report --state state --output -").stdout
    assert run("learn latin.csv --max-parents 1", "bn_batch").stdout
    assert "retract" in run("demo").stdout
