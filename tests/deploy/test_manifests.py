"""The deployment files, as their own tools judge them and as they agree with the code."""

import json
import re
import tomllib
from pathlib import Path

import yaml
from click.testing import CliRunner
from packaging.requirements import Requirement

from stream_acq.cli.serve import command as serve
from stream_acq.generators import benchmark
from stream_acq.problem import load_problem, problem_from_dict, problem_to_dict
from tests.tools import ROOT, succeed, tool

MANIFEST = ROOT / "deploy/kubernetes/stream-acq.yaml"
ROSTER = problem_to_dict(benchmark("roster").problem)


def settings_of_serve(environment):
    """What `serve` makes of the variables. Each STREAM_ACQ_* must be one that it reads."""
    ours = {name for name in environment if name.startswith("STREAM_ACQ_")}
    assert ours <= {option.envvar for option in serve.params}
    with CliRunner().isolation(env={"STREAM_ACQ_STATE": "state", **environment}):
        return serve.make_context("serve", []).params


def test_hadolint_passes_the_dockerfile():
    succeed(tool("hadolint"), "Dockerfile")


def test_the_locks_cover_the_project_and_name_no_host():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text())
    needs = {"run": project["project"]["dependencies"], "build": project["build-system"]["requires"]}
    for lock, requirements in needs.items():
        text = (ROOT / f"deploy/locks/{lock}.txt").read_text()
        assert "://" not in text
        for requirement in map(Requirement, requirements):
            pins = re.findall(rf"^{requirement.name}==(\S+)", text, re.MULTILINE)
            assert pins and all(pin in requirement.specifier for pin in pins), "run scripts/lock"


def test_the_compose_stack_is_valid_and_stays_on_loopback():
    done = succeed(tool("docker-compose"), "-f", "deploy/compose.yaml", "config", "--format", "json")
    services = json.loads(done.stdout)["services"]
    assert services.keys() == {"kafka", "stream-acq", "producer", "prometheus", "grafana"}
    assert {port["host_ip"] for s in services.values() for port in s.get("ports", [])} == {"127.0.0.1"}
    mounts = [mount for service in services.values() for mount in service["volumes"]]
    assert all(Path(m["source"]).exists() and m["read_only"] for m in mounts if m["type"] == "bind")
    settings = settings_of_serve(services["stream-acq"]["environment"])
    assert (
        f"STACK://{settings['bootstrap']}" in services["kafka"]["environment"]["KAFKA_ADVERTISED_LISTENERS"]
    )
    assert problem_to_dict(load_problem(ROOT / "deploy/roster.toml")) == ROSTER


def test_the_kubernetes_manifests_are_valid():
    done = succeed(tool("kubernetes-validate"), "--strict", MANIFEST)
    assert (done.stdout + done.stderr).count("passed") == 3


def test_each_pod_is_one_shard():
    objects = {item["kind"]: item for item in yaml.safe_load_all(MANIFEST.read_text())}
    spec = objects["StatefulSet"]["spec"]
    (container,) = spec["template"]["spec"]["containers"]
    environment = {
        e["name"]: e["value"].replace("$(POD_INDEX)", "1") for e in container["env"] if "value" in e
    }
    settings = settings_of_serve(environment)
    assert settings["shard"] == (1, spec["replicas"])
    problem = objects["ConfigMap"]["data"][settings["problem_file"].name]
    assert problem_to_dict(problem_from_dict(tomllib.loads(problem))) == ROSTER
