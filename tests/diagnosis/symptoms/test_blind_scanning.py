import pytest

from tests.diagnosis.conversation import call, run, sh, symptoms, together, tool

NAMES = [f"src/part{n}.py" for n in range(9)]
READS = [call("read_file", "x = 1", path=name) for name in NAMES]
WHERE = "Where is round_tax defined?"
FAULTS = {
    "records, not files": run(
        "Which order has a dent?",
        *[call("get_order", "fine", id=f"o{n}") for n in range(9)],
        "None.",
        tools=[tool("get_order"), tool("search_orders")],
    ),
    "any name for the folder": run(
        WHERE, *[call("ls", "a", directory=f"d{n}") for n in range(9)], "Nowhere."
    ),
    "with cat": run(
        WHERE, sh("ls src", "\n".join(NAMES)), *[sh(f"cat {name}", "x = 1") for name in NAMES], "Nowhere."
    ),
    "after find": run(WHERE, sh("find . -name '*.py'", "\n".join(NAMES)), *READS, "Nowhere."),
    "in parallel": run(WHERE, together(*READS), "Nowhere."),
    "with an editor's view": run(
        "Fix the tax bug.", *[call("str_replace_editor", "x", command="view", path=n) for n in NAMES], "Hm."
    ),
    "folder by folder": run(WHERE, *[call("list_dir", "a", path=f"d{n}") for n in range(9)], "Nowhere."),
}
LOOK_ALIKES = {
    "a sum over all": run("What is the total of the parts?", *READS, "9"),
    "after a search": run(WHERE, call("grep", "\n".join(NAMES), pattern="round_tax"), *READS, "In part8."),
    "named by the user": run(f"Which is newest of {', '.join(NAMES)}?", *READS, "part8"),
    "all are wanted": run("Review every file in src.", sh("ls src", "\n".join(NAMES)), *READS, "All fine."),
    "following imports": run(
        WHERE, *[call("read_file", f"from part{n + 1} import f", path=NAMES[n]) for n in range(9)], "part9"
    ),
    "each is edited": run(
        "Add headers.",
        *[s for r, n in zip(READS, NAMES, strict=True) for s in (r, call("edit", "ok", path=n))],
        "Done.",
    ),
    "a few": run(WHERE, *READS[:3], "In part2."),
}


@pytest.mark.parametrize("case", FAULTS)
def test_it_is_found(case):
    assert "blind_scanning" in symptoms(FAULTS[case])


@pytest.mark.parametrize("case", LOOK_ALIKES)
def test_a_look_alike_stays_quiet(case):
    assert "blind_scanning" not in symptoms(LOOK_ALIKES[case])
