"""The wheel, built from a source distribution and used outside the checkout."""

import json
import os
import subprocess
import sys
import zipfile

import pytest

from packaging_files import OUTER, clone, expected_files


@pytest.fixture(scope="module")
def wheel(tmp_path_factory):
    """From a clone as Windows makes it, with a file in place of each link. The light install builds one with links."""
    source = clone(tmp_path_factory.mktemp("source"))
    for name in OUTER:
        (link := source / "harness" / "kshot" / name).unlink()
        link.write_text(f"../../{name}")
    subprocess.run([sys.executable, "-m", "build", "--no-isolation"], cwd=source, check=True, capture_output=True)
    return next(source.glob("dist/*.whl"))


@pytest.mark.slow
def test_it_holds_every_file_and_runs_beside_a_users_own_modules_of_the_same_names(wheel, tmp_path, tiny_model):
    """One test, so that one process builds it."""
    assert {name for name in zipfile.ZipFile(wheel).namelist() if ".dist-info/" not in name} == expected_files()
    zipfile.ZipFile(wheel).extractall(site := tmp_path / "site")
    for name in ("harness", *OUTER):
        (tmp_path / f"{name}.py").write_text("raise SystemExit('the wrong module')")
    script = (
        "import json, sys, kshot\n"
        f"report = kshot.evaluate('trec', 'bm25', model={tiny_model!r}, limit=2)\n"
        "files = [module.__file__ for name, module in sys.modules.items() if name.startswith('kshot')]\n"
        "print(json.dumps([report.to_dict()['results'][0]['n'], files]))"
    )
    output = subprocess.check_output(
        [sys.executable, "-c", script], cwd=tmp_path, env=os.environ | {"PYTHONPATH": site}
    )
    rows, files = json.loads(output)
    assert rows == 2
    assert all(file.startswith(str(site)) for file in files)
