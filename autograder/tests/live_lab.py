import json
import os
import subprocess
import sys
import time

import pytest


@pytest.fixture
def jupyterlab(tmp_path):
    """The address and token of a JupyterLab that serves tmp_path/work."""
    pytest.importorskip("jupyterlab")
    from warplab.authoring.execution import kernel_variables  # not at the top: Colab's tests have no nbclient

    (tmp_path / "work").mkdir()
    folders = ("JUPYTER_RUNTIME_DIR", "JUPYTERLAB_SETTINGS_DIR", "JUPYTERLAB_WORKSPACES_DIR")
    variables = os.environ | kernel_variables() | {name: str(tmp_path / name) for name in folders}
    options = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--port=0", "--LabApp.news_url=None"]
    options += [
        "--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate",
        "--LabApp.extension_manager=readonly",
    ]
    command = [sys.executable, "-m", "jupyterlab", *options]
    with subprocess.Popen(command, cwd=tmp_path / "work", env=variables, stderr=subprocess.DEVNULL) as server:
        try:
            deadline = time.monotonic() + 120
            while not list(tmp_path.glob("JUPYTER_RUNTIME_DIR/jpserver-*-open.html")):
                assert server.poll() is None and time.monotonic() < deadline, "JupyterLab did not start"
                time.sleep(0.2)
            info = json.loads(next(tmp_path.glob("JUPYTER_RUNTIME_DIR/jpserver-*.json")).read_text())
            yield info["url"], info["token"]
        finally:
            server.terminate()
