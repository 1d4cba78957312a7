"""The built wheel, in an environment of its own and a folder outside the checkout."""

import subprocess
import sys
import sysconfig
import venv

import pytest
from folders import make
from networks import ROOT


def call(*command, cwd=None):
    done = subprocess.run(command, cwd=cwd, text=True, capture_output=True, check=False)
    assert done.returncode == 0, done.stdout + done.stderr
    return done.stdout


@pytest.fixture(scope="module")
def programs(tmp_path_factory):
    folder = tmp_path_factory.mktemp("installed")
    call(sys.executable, "-m", "hatchling", "build", "--target=wheel", f"--directory={folder}", cwd=ROOT)
    venv.create(folder / "venv", symlinks=True)
    python = folder / "venv/bin/python"
    call(sys.executable, "-m", "pip", "--python", python, "install", "--no-deps", *folder.glob("*.whl"))
    # Borrows the dependencies. The .pth file that makes the checkout importable is not read from there.
    [packages] = folder.glob("venv/lib/python*/site-packages")
    (packages / "dependencies.pth").write_text(sysconfig.get_path("purelib"))
    assert call(python, "-c", "import mrsed; print(mrsed.__file__)", cwd=folder).startswith(str(packages))
    return python.parent


@pytest.mark.parametrize("profile", ["default", "slurm"])
def test_it_plans_the_demos_report_with_its_own_profiles(programs, tmp_path, profile):
    arguments = ["results/demo/report.html", "--dry-run", "--workflow-profile", f"profiles/{profile}"]
    assert call(programs / "mrsed", "run", *arguments, cwd=tmp_path).count("rule train:") == 18


def test_it_trains_detects_and_exports(programs, tmp_path):
    make(
        tmp_path / "sounds",
        "day.wav",
        "night.wav",
        seconds=3,
        day__txt="1\t2\towl\n",
        night__txt="0\t1\towl\n",
    )
    mrsed = programs / "mrsed"
    assert "owl" in call(mrsed, "train", "sounds", "-o", "owl.pt", "--steps=1", "--threads=1", cwd=tmp_path)
    assert call(mrsed, "detect", "owl.pt", "sounds", cwd=tmp_path).startswith("filename\tonset\toffset")
    call(mrsed, "export", "owl.pt", "-o", "owl.onnx", cwd=tmp_path)
    assert sorted(path.name for path in tmp_path.iterdir()) == [
        ".mrsed-checksums",
        "owl.onnx",
        "owl.pt",
        "sounds",
    ]
