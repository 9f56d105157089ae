"""The Dockerfile's own steps and command, in a scratch folder and not as root. It needs no Docker engine."""

import json
import os
import pwd
import re
import shutil
import subprocess
import sys
from pathlib import Path
from tempfile import TemporaryDirectory

import pytest

from tests.service.harness import Service, Stream
from tests.tools import ROOT, succeed

IMAGE_PATHS = re.compile(r"(?<![\w/-])(/opt/stream-acq|/build|/data)\b")


class Image:
    """`root` stands for `/`. The second stage's RUN only makes the user and /data, which is done here."""

    def __init__(self, root):
        self.root, self.user = root, {}
        python = Path(sys.base_prefix, "bin").resolve()  # a link to it may lie in root's home
        if os.geteuid() == 0:
            nobody = pwd.getpwnam("nobody")
            self.user = {"user": nobody.pw_uid, "group": nobody.pw_gid, "extra_groups": []}
            os.chown(root, nobody.pw_uid, nobody.pw_gid)
        network = {k: v for k, v in os.environ.items() if re.search("^PIP_|_PROXY$|^SSL_", k, re.IGNORECASE)}
        self.env = network | {"PATH": f"{python}:/usr/bin:/bin", "HOME": str(root / "data")}
        text = IMAGE_PATHS.sub(rf"{root}\1", (ROOT / "Dockerfile").read_text().replace("\\\n", ""))
        self._build, self._final = (
            [line.split(maxsplit=1) for line in stage.splitlines()[1:] if line and not line.startswith("#")]
            for stage in re.split("^FROM", text, flags=re.MULTILINE)[1:]
        )
        final = dict(self._final)
        self.command = json.loads(final["ENTRYPOINT"]) + json.loads(final["CMD"])
        self.health_check = json.loads(final["HEALTHCHECK"].partition("CMD")[2])

    def run(self, *command, cwd="data"):
        return succeed(*command, cwd=self.root / cwd, env=self.env, **self.user)

    def build(self):
        self.run("mkdir", "build", "data", cwd=".")
        for instruction, rest in self._build:
            if instruction == "RUN":
                self.run("sh", "-c", rest, cwd="build")
            elif instruction == "COPY":
                self._copy(*rest.split())
            elif instruction == "ENV":
                self._set(rest)
        self._set(dict(self._final)["ENV"])
        shutil.rmtree(self.root / "build")
        self.run("chmod", "-R", "a-w", self.root / "opt", cwd=".")

    def _copy(self, *names):
        target = self.root / "build" / names[-1]
        for source in (ROOT / name for name in names[:-1]):
            if source.is_dir():
                shutil.copytree(source, target, ignore=shutil.ignore_patterns("__pycache__"))
            else:
                shutil.copy(source, target)

    def _set(self, pairs):
        self.env |= dict(pair.split("=") for pair in pairs.replace("$PATH", self.env["PATH"]).split())

    def kernels(self):
        return {path: path.stat().st_mtime_ns for path in Path(self.env["NUMBA_CACHE_DIR"]).rglob("*.nbc")}


@pytest.fixture
def image():
    # pytest's own scratch folders are closed to other users.
    with TemporaryDirectory() as folder:
        image = Image(Path(folder))
        image.build()
        yield image


def test_the_image_serves_from_a_read_only_root_and_moves_to_another_cpu(image, bootstrap, unique_name):
    with Stream(bootstrap, image.root, unique_name) as stream:
        image.env |= {"STREAM_ACQ_PROBLEM": str(stream.problem_file), "STREAM_ACQ_BOOTSTRAP": bootstrap}
        image.env |= {"STREAM_ACQ_METRICS_HOST": "127.0.0.1", "STREAM_ACQ_MODEL_EVERY": "0"}

        options = {"env": image.env, **image.user}

        def serve(total):
            """Start the service, have it learn 300 more examples, and stop it."""
            command = ["env", "--chdir", image.root / "data", *image.command]
            service = Service(command, image.root / "serve.log", **options)
            try:
                stream.send_latin(300, seed=total)
                service.counted(total)
                image.env["STREAM_ACQ_METRICS_PORT"] = str(service.port)
                image.run(*image.health_check)
                service.stop()
            finally:
                service.kill()
            assert subprocess.run(image.health_check, capture_output=True, **options).returncode == 1
            return image.kernels()

        compiled = serve(300)
        assert compiled
        assert serve(600) == compiled
        image.env["NUMBA_CPU_NAME"] = "generic"
        assert serve(900).items() > compiled.items()
        assert "alldifferent" in image.run("stream-acq", "report", "--output", "-").stdout
        stream.state = Path(image.env["STREAM_ACQ_STATE"])
        stream.assert_events_are_the_journals()
