import random

from evolve.harness import Harness, merge


def harness(lines, **others):
    return Harness({"a": "".join(f"{line}\n" for line in lines).encode(), **others})


def test_changes_to_different_lines_merge_either_way_round():
    chance = random.Random(0)
    for _ in range(200):
        one, other = chance.sample(range(0, 30, 2), 2)
        edits = {one: chance.choice([[], ["x"], ["x", one]]), other: chance.choice([[], ["y"], ["y", other]])}

        def having(*places, edits=edits):
            return harness(new for line in range(30) for new in (edits[line] if line in places else [line]))

        assert merge(having(), having(one), having(other)).hash == having(one, other).hash
        assert merge(having(), having(other), having(one)).hash == having(one, other).hash
        assert merge(having(), having(one), having(one, other)).hash == having(one, other).hash


def test_both_sides_changing_one_line_or_file_is_a_conflict():
    assert merge(harness("abc"), harness("aXc"), harness("aYc")) is None
    assert merge(harness("a", b=b"1"), harness("a"), harness("a", b=b"2")) is None
    assert merge(harness("a"), harness("a", b=b"1"), harness("a", b=b"2")) is None


def test_files_and_modes_are_carried():
    base = harness("a", old=b"")
    changed = Harness(harness("a", new=b"").files, frozenset({"new"}))
    merged = merge(base, changed, harness("b", old=b""))
    assert (merged.files, merged.executable) == ({"a": b"b\n", "new": b""}, {"new"})
