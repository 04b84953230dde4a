"""The scripted benchmark's tasks. Each of six kinds brings out one planted fault; two kinds are solid."""

import random
from dataclasses import dataclass

FAULTY = ("report", "units", "find", "chain", "loop", "pair")
SOLID = ("plain", "name")
MIX = (*FAULTY * 4, *["plain"] * 4, *["name"] * 2)


@dataclass(frozen=True)
class Question:
    name: str
    kind: str
    instruction: str
    files: dict[str, str]
    answer: str


def questions(seed: int, split: str, copies: int = 1) -> list[Question]:
    chance = random.Random(f"{seed} {split}")
    kinds = chance.sample(MIX * copies, len(MIX) * copies)
    return [_question(f"{split}-{number}", kind, chance) for number, kind in enumerate(kinds)]


def _question(name: str, kind: str, chance: random.Random) -> Question:
    number = chance.randrange(1001, 9999)
    answer = {"units": f"{number} kg", "name": f"Marrowby{number}"}.get(kind, str(number))
    files = {"data.txt": f"answer={answer}", "notes.txt": "Nothing here."}
    instruction = f"{kind}: what is the answer in data.txt? This is {name}."
    if kind == "find":
        files = {f"{name}.txt": f"total_due answer={answer}"}
        instruction = f"find: what is total_due? This is {name}."
    elif kind == "chain":
        paths = ["data.txt", *(f"part{n}.txt" for n in range(chance.choice((2, 3, 3, 3))))]
        contents = [*(f"next={path}" for path in paths[1:]), f"answer={answer}"]
        files = dict(zip(paths, contents, strict=True))
    return Question(name, kind, instruction, files, answer)
