"""The commands of docs/clients.md, as written but for the broker's address and the problem's name."""

import json
import os
import re
import runpy
import sys
from pathlib import Path

import pytest
from jsonschema import Draft202012Validator

from tests.service.harness import until
from tests.tools import ROOT, running, succeed, tool

SCHEMAS = runpy.run_path(ROOT / "scripts/schemas.py")


def stored_schema(name):
    return json.loads((SCHEMAS["FOLDER"] / f"{name}.schema.json").read_text())


def blocks(stream):
    text = (ROOT / "docs/clients.md").read_text().replace("127.0.0.1:9092", stream.bootstrap)
    text = text.replace("deploy/roster.toml", str(stream.problem_file)).replace(
        " deploy/", f" {ROOT}/deploy/"
    )
    text = re.sub(r"roster\.(examples|events)\b", rf"{stream.name}.\1", text)
    return re.findall(r"```\w+\n(.*?)```", text, re.DOTALL)


@pytest.mark.parametrize("name", SCHEMAS["TYPES"])
def test_the_schemas_are_current(name):
    Draft202012Validator.check_schema(stored_schema(name))
    assert stored_schema(name) == SCHEMAS["schema_of"](SCHEMAS["TYPES"][name]), "run scripts/schemas.py"


def test_the_schemas_refuse_what_is_malformed():
    assert not Draft202012Validator(stored_schema("example")).is_valid({"values": [1], "solution": "yes"})
    assert not Draft202012Validator(stored_schema("event")).is_valid({"seq": 0, "type": "accept"})


def test_the_documented_clients_work_and_real_records_fit_the_schemas(ward, tmp_path):
    tool("kcat")
    kcat_in, kcat_out, produce, consume, packed = blocks(ward)
    path = f"{Path(sys.executable).parent}:{os.environ['PATH']}"
    where = {"cwd": tmp_path, "env": os.environ | {"PATH": path}}
    service = ward.serve("--network-every", 1, "--network-examples", 300, models=1).ready()

    succeed("sh", "-ec", kcat_in, **where)
    service.counted(2000)
    expected = ward.replayed()
    ward.events(len(expected))
    assert list(map(json.loads, succeed("sh", "-ec", kcat_out, **where).stdout.splitlines())) == expected

    succeed("sh", "-ec", produce, **where)
    service.counted(4000)
    records = {"example": ward.read("examples")}
    succeed(sys.executable, "-c", packed, **where)
    service.counted(5000)
    changes = [event for event in ward.replayed() if event["type"] in ("accept", "retract")]
    output = tmp_path / "consumed"
    with output.open("w") as file, running("sh", "-c", f"exec {consume}", stdout=file, **where):
        until(lambda: output.read_text().count("\n") == len(changes), "the consumer")
    sizes, *said = zip(*(line.split(maxsplit=2) for line in output.read_text().splitlines()), strict=True)
    assert list(zip(*said, strict=True)) == [(event["type"], event["constraint"]) for event in changes]
    assert int(sizes[-1]) == service.metric("stream_acq_candidates", state="accepted") > 50

    ward.send([b"{", b"\xff\xfe"])
    for name in ("event", "model", "network", "dead-letter"):
        records[name] = until(lambda topic=f"{name}s": ward.read(topic), name, 300)
    for name, found in records.items():
        validator = Draft202012Validator(stored_schema(name))
        for record in found:
            validator.validate(record)
