import subprocess
import sys

import pytest

from tests.scene import ROOT


@pytest.mark.skipif(sys.platform != "linux", reason="The benchmark reads /proc.")
def test_the_benchmark_measures_a_turn_and_a_feature():
    command = [
        sys.executable,
        "-m",
        "tests.benchmarks",
        "cpu40",
        "step",
        "--only",
        "errand",
        "--scale",
        "0.1",
    ]
    run = subprocess.run(command, cwd=ROOT, capture_output=True, text=True, check=False)
    assert run.returncode == 0, run.stderr
    assert "| CPU a turn, 40 messages of history | " in run.stdout
    assert "| a step of blocking tools, 10 calls | " in run.stdout
