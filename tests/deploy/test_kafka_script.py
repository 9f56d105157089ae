"""The Docker branch of scripts/kafka, with a stand-in for `docker` that records what it is asked."""

import os
import re

from tests.tools import ROOT, succeed

DOCKER = """#!/bin/sh
case $1 in
create) printf '%s\\n' "$@" >"$(dirname "$0")/created"; echo container ;;
inspect) echo false ;;
logs) echo Kafka Server started ;;
esac
"""


def test_the_container_listens_on_the_port_that_it_advertises(tmp_path):
    (tmp_path / "docker").write_text(DOCKER)
    (tmp_path / "docker").chmod(0o755)
    environment = os.environ | {"PATH": f"{tmp_path}:{os.environ['PATH']}", "KAFKA_ENGINE": ""}
    succeed(ROOT / "scripts/kafka", "start", tmp_path / "kafka", 9093, env=environment)
    asked = (tmp_path / "created").read_text().splitlines()
    settings = dict(line.split("=", 1) for line in asked if line.startswith("KAFKA_"))
    ports = dict(re.findall(r"(\w+)://:(\d+)", settings["KAFKA_LISTENERS"]))
    assert settings["KAFKA_ADVERTISED_LISTENERS"] == f"PLAINTEXT://127.0.0.1:{ports['PLAINTEXT']}"
    assert f"127.0.0.1:9093:{ports['PLAINTEXT']}" in asked
    assert ports["PLAINTEXT"] != ports["CONTROLLER"]
    assert settings["KAFKA_CONTROLLER_QUORUM_VOTERS"].endswith(f":{ports['CONTROLLER']}")
