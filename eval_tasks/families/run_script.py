"""Run a script and report its result, which stands in no file."""

from ._parts import TOPICS, names, task

REQUESTS = [
    "Run `python {script}` and tell me the {figure} that it prints.",
    "Run the command `python {script}`. What {figure} does it print?",
    "I need the {figure} that `python {script}` prints. Run it and report the number.",
]


def generate(random, **metadata):
    script = f"{random.choice(TOPICS)}.py"
    figure = random.choice(["total", "balance", "score", "count"])
    amounts = random.sample(range(41, 100), random.randint(4, 8))
    return task(
        random.choice(REQUESTS).format(script=script, figure=figure),
        {script: f'amounts = {amounts}\nprint("{figure}:", sum(amounts))\n'},
        solution=f"python {script}",
        passes_if=[names(sum(amounts))],
        **metadata,
    )
