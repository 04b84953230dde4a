import csv
import json

from evolve.diagnosis import examine
from evolve.traces import Trace
from evolve.traces.messages import steps_from_messages, tools_from_specs


def test_every_sample_case_shows_what_it_must_and_nothing_forbidden(shared):
    rows = list(csv.DictReader((shared / "failures/cases.tsv").read_text().splitlines(), delimiter="\t"))
    wrong = {}
    for row in rows:
        case = json.loads((shared / "failures" / row["file"]).read_text())
        steps, tools = steps_from_messages(case["messages"]), tools_from_specs(case["tools"])
        found = set(examine(Trace(steps=steps, tools=tools, reward=float(case["success"]))).symptoms)
        expected = set(filter(None, row["expect"].split(",")))
        if expected - found or found & set(row["forbid"].split(",")) or (found and not expected):
            wrong[row["file"]] = found
    assert rows
    assert wrong == {}
