import random

import pytest

from evolve.harness import Harness, Target
from evolve.mutation.values import number_at, values_in, with_value


def one(path, text):
    return Harness({}).with_files({path: text})


@pytest.mark.parametrize("form", ["{}", "\ufeff{}", "crlf"])
@pytest.mark.parametrize(
    ("target", "text"),
    [
        ("a.py:N", "é = 'é'; N = 5  # steps\nM = 5.5\n"),
        ("a.py:Config.n", "class Config:\n    n: int = 5\n"),
        ("a.py:n", "class Config(Base):\n    n: int = Field(default=5, ge=1)\n"),
        ("a.py:C.limits.n", "C = {'limits': {'n': 5}}\n"),
        ("a.py:run.n", "def run(task, n=5):\n    pass\n"),
        ("a.py:N", "N = int(os.environ.get('N', '5'))\n"),
        ("a.py:max_n", "parser.add_argument('--max-n', default=5)\n"),
        ("a.yaml:agent.n", "# top\nagent:\n  n: &n 5   # steps\nother:\n  n: 7\n"),
        ("a.json:agent.n", '{\n\t"é": "😀", "agent": {"n": 5}\n}\n'),
        ("a.toml:agent.n", "# top\n[agent]\nn   = 5  # steps\n"),
        ("a.js:N", "// N = 9\nconst N = 5; // steps\n"),
        ("a.rs:N", "const N: usize = 5;\n"),
        ("a.sh:N", "N=5\n"),
    ],
)
def test_a_number_changes_and_nothing_else_does(target, text, form):
    text = text.replace("\n", "\r\n") if form == "crlf" else form.format(text)
    target = Target.parse(target)
    harness = one(target.file, text)
    changed = with_value(harness, number_at(harness, target), 12)
    assert changed.files[target.file].decode() == text.replace("5", "12", 1)


def test_an_ambiguous_or_computed_number_is_not_found():
    assert number_at(one("a.yaml", "a: {n: 1}\nb: {n: 2}\n"), Target("a.yaml", "n")) is None
    assert number_at(one("a.py", "N = 2 * M\n"), Target("a.py", "N")) is None
    assert number_at(one("a.yaml", "a: [\n"), Target("a.yaml", "a")) is None


@pytest.mark.parametrize(
    ("path", "text"),
    [
        ("a.py", 'P = "one two"  # kept\n'),
        ("a.py", "P = '''\\\none two\n'''  # kept\n"),
        ("a.py", 'P = (\n    "one "\n    "two"\n)  # kept\n'),
        ("a.yaml", "p: |\n  one two\n\nq: 1  # kept\n"),
        ("a.yaml", "p: >-\n  one\n  two\nq: 1  # kept\n"),
        ("a.yaml", "p: one two  # kept\n"),
        ("a.json", '{"p": "one two", "# kept": 1}'),
        ("a.toml", 'p = "one two"  # kept\n'),
    ],
)
def test_any_text_reads_back_as_text(path, text):
    chance, harness = random.Random(0), one(path, text)
    for _ in range(25):
        new = "a" + "".join(
            chance.choices(['"', '"""', "'", "\\", "\n", "é", " word", "#", ": ", "{x}"], k=9)
        )
        changed = with_value(harness, values_in(harness, path)[0], new)
        assert values_in(changed, path)[0].content.rstrip("\n") == new.rstrip("\n")
        assert "# kept" in changed.text(path)


@pytest.mark.parametrize("codec", ["utf-8", "utf-8-sig", "utf-16", "cp1252"])
def test_a_prompt_file_keeps_its_encoding_and_line_ends(codec):
    harness = one("p.md", "é\r\n".encode(codec))
    changed = with_value(harness, values_in(harness, "p.md")[0], "é\nmore\n")
    assert changed.files["p.md"] == "é\r\nmore\r\n".encode(codec)
