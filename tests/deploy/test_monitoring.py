"""A real Prometheus scrapes the running service, fed by the Compose stack's producer."""

import http.client
import json
import math
import os
import re
import shutil
import subprocess
import sys
from contextlib import closing
from urllib.parse import urlencode

import yaml

from stream_acq import Producer
from stream_acq.generators import benchmark
from tests.service.broker import free_ports
from tests.service.harness import until
from tests.tools import ROOT, running, succeed, tool

PROMETHEUS = ROOT / "deploy/prometheus"
DASHBOARD = json.loads((ROOT / "deploy/grafana/dashboards/stream-acq.json").read_text())
RULES = yaml.safe_load((PROMETHEUS / "alerts.yml").read_text())["groups"][0]["rules"]
VARIABLES = {"$job": "stream-acq", "$__rate_interval": "5m", "$__range": "30m"}


def ask(port, path, **parameters):
    """The answer's data, or None while Prometheus starts."""
    with closing(http.client.HTTPConnection("127.0.0.1", port, timeout=30)) as connection:
        try:
            connection.request("GET", f"/api/v1/{path}?{urlencode(parameters)}")
            response = connection.getresponse()
        except ConnectionError:
            return None
        body = response.read()
    assert response.status in (200, 503), body
    return json.loads(body)["data"] if response.status == 200 else None


def values(port, query):
    for variable, value in VARIABLES.items():
        query = query.replace(variable, value)
    series = (ask(port, "query", query=query) or {}).get("result", [])
    return [number for one in series if math.isfinite(number := float(one["value"][1]))]


def test_promtool_passes_the_configuration_and_the_alerts():
    succeed(tool("promtool"), "check", "config", PROMETHEUS / "prometheus.yml")
    succeed(tool("promtool"), "test", "rules", PROMETHEUS / "alerts.test.yml")


def test_every_alert_has_a_unit_test_and_says_what_to_do():
    tested = [case["name"] for case in yaml.safe_load((PROMETHEUS / "alerts.test.yml").read_text())["tests"]]
    assert tested == [rule["alert"] for rule in RULES]
    manual = (ROOT / "docs/deployment.md").read_text()
    assert all(rule["annotations"]["action"] and rule["alert"] in manual for rule in RULES)


def test_every_dashboard_query_returns_data(ward, tmp_path):
    prometheus, promtool, port = tool("prometheus"), tool("promtool"), free_ports()
    service = ward.serve("--network-every", 2, "--network-examples", 300).ready()
    config = yaml.safe_load((PROMETHEUS / "prometheus.yml").read_text())
    config["global"] = {"scrape_interval": "500ms", "evaluation_interval": "500ms"}
    config["scrape_configs"][0]["static_configs"][0]["targets"] = [f"127.0.0.1:{service.port}"]
    (tmp_path / "prometheus.yml").write_text(yaml.safe_dump(config))
    shutil.copy(PROMETHEUS / "alerts.yml", tmp_path)
    flags = [
        "--config.file=prometheus.yml",
        "--storage.tsdb.path=tsdb",
        f"--web.listen-address=127.0.0.1:{port}",
    ]
    stream = {"STREAM_ACQ_PROBLEM": str(ward.problem_file), "STREAM_ACQ_BOOTSTRAP": ward.bootstrap}
    with running(prometheus, *flags, cwd=tmp_path, stderr=subprocess.DEVNULL):
        until(lambda: values(port, "up") == [1], "the first scrape")
        with running(sys.executable, ROOT / "deploy/feed.py", env=os.environ | stream):
            service.until(lambda: service.metric("stream_acq_examples_total") >= 150, "the producer")
        roster = benchmark("roster")
        with Producer(ward.problem, ward.bootstrap) as producer:
            producer.send_many(*roster.examples(4000))
            producer.send_many(*roster.without("two-nights-at-most").examples(2000, seed=1))
        ward.send([b"not an example"])

        def firing():
            return {
                alert["labels"]["alertname"]
                for alert in ask(port, "alerts")["alerts"]
                if alert["state"] == "firing"
            }

        until(
            lambda: firing() == {"StreamAcqDeadLetters", "StreamAcqRetraction", "StreamAcqViolations"},
            "the alerts",
        )
        until(lambda: values(port, "bn_batch_arcs"), "a network", 300)
        queries = [target["expr"] for panel in DASHBOARD["panels"] for target in panel.get("targets", [])]
        assert len(queries) > 20
        assert [query for query in queries if not values(port, query)] == []
        jobs = re.fullmatch(r"label_values\((\w+), job\)", DASHBOARD["templating"]["list"][1]["query"])
        assert ask(port, "label/job/values", **{"match[]": jobs[1]}) == [VARIABLES["$job"]]
        assert {rule["health"] for rule in ask(port, "rules")["groups"][0]["rules"]} == {"ok"}
        watched = set(re.findall(r"\b(?:stream_acq|bn_batch)_\w+", " ".join(rule["expr"] for rule in RULES)))
        assert [name for name in watched if not values(port, name)] == []
    succeed(promtool, "check", "metrics", input=service.get("/metrics")[1])
