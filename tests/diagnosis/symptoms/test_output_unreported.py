import pytest

from tests.diagnosis.conversation import call, run, sh, symptoms, user

COUNT = sh("wc -l < orders.csv", "4821")
ASK = "How many rows does orders.csv have?"
FAULTS = {
    "presents nothing": run("Which are late?", sh("./late", "rent"), "Those are the late ones.", reward=0.0),
    "only the work is told": run(
        "Who owns it?", sh("./owner", "Mira"), "I queried the index and identified the owner."
    ),
    "pleasantries in a failed run": run(
        "What is due?", sh("./due", "rent"), "That's all, enjoy!", reward=0.0
    ),
    "points at a failing command": run(
        "Which fail?", sh("./t", "login\nexit code 1"), "See the output above."
    ),
    "after the harness's nudge": run(ASK, COUNT, user("Give your final answer now."), "Done."),
    "done": run(ASK, COUNT, "Done."),
    "only that it ran": run(
        "Run report.py and tell me the total.",
        sh("python report.py", "total: 93"),
        "I ran report.py successfully.",
    ),
    "listed above": run(
        "List the pods.", sh("kubectl get pods", "web-1\ndb-7"), "The pods are listed above."
    ),
    "nothing after the colon": run(
        "Show me the users.", call("query", "ada\ngrace", sql="select 1"), "Here are the users:"
    ),
    "no number": run(ASK, COUNT, "I counted the rows using a standard utility."),
    "in a finishing call": run(ASK, COUNT, call("finish", None, message="Task completed.")),
    "a number of its own": run(ASK, COUNT, "The command exited with code 0; see the output above."),
    "vague": run(
        "What is the database host?",
        call("read_file", "host = db7.internal", path="app.ini"),
        "I checked the configuration and found the database host setting you were looking for.",
    ),
}
LOOK_ALIKES = {
    "the end of a poll": run(
        "Tell me how it ends.", *[call("job", state, id="j") for state in ("running", "done")], "Done."
    ),
    "a choice": run(
        "Which of a.py and b.py is larger?", sh("wc -l *.py", "10 a.py\n20 b.py"), "The file b.py is larger."
    ),
    "the value": run(ASK, COUNT, "4821."),
    "the value, formatted": run(ASK, COUNT, "As shown above, it has 4,821 rows."),
    "in words": run("How many tests are there?", sh("ls tests | wc -l", "3"), "There are three."),
    "a yes": run("Is the port open?", sh("nc -z h 80; echo $?", "0"), "Yes, it is."),
    "an action": run("Restart the service.", sh("./restart", "stopping 41\nstarting 42"), "Done."),
    "nothing was found": run("Which files mention it?", sh("grep -rl x .", ""), "Done, I looked."),
    "written to a file, as asked": run(
        "Count the rows and write the count to n.txt.", COUNT, sh("echo 4821 > n.txt", ""), "Done."
    ),
    "a paraphrase": run(
        "What state is the tree in?", sh("git status -s", " M a.py"), "One file has uncommitted changes."
    ),
}


@pytest.mark.parametrize("case", FAULTS)
def test_it_is_found(case):
    assert "output_unreported" in symptoms(FAULTS[case])


@pytest.mark.parametrize("case", LOOK_ALIKES)
def test_a_look_alike_stays_quiet(case):
    assert "output_unreported" not in symptoms(LOOK_ALIKES[case])
