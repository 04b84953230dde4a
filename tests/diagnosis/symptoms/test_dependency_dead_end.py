import pytest

from tests.diagnosis.conversation import call, run, sh, symptoms

ABSENT = sh("python plot.py", "ModuleNotFoundError: No module named 'seaborn'\nexit code 1")
PIP = sh("pip install seaborn", "ERROR: No matching distribution found for seaborn")
FAULTS = {
    "an install from quoted code": run(
        "Fit it.",
        sh("R -e 'install.packages(\"zoo\")'", "package zoo is not available"),
        "It is a time series.",
    ),
    "another package manager": run("Build.", sh("pacman -S cmake", "error: target not found"), "It is in C."),
    "the same program, on something else": run(
        "Fit it.",
        sh("/opt/bin/Rscript fit.R", "Error: there is no package called zoo"),
        sh("/opt/bin/Rscript --help", "Usage"),
        "It is a time series.",
        reward=0,
    ),
    "an optional package": run(
        "Load it.", sh("python a.py", "ImportError: Missing optional dependency 'xlrd'"), "It is a sheet."
    ),
    "insists": run("Plot it.", PIP, PIP, PIP, "seaborn cannot be installed."),
    "silence": run("Plot it.", ABSENT, PIP, "The script is plot.py."),
    "a false claim": run("Plot it.", ABSENT, "The plot is ready."),
    "every route, then the end": run(
        "Plot it.", PIP, sh("conda install seaborn", "conda: command not found")
    ),
    "an install tool": run(
        "Plot it.", call("install_package", "Error: registry unreachable", name="seaborn"), "All set."
    ),
    "a missing program": run(
        "Convert it.",
        sh("pandoc a.md", "bash: pandoc: command not found"),
        sh("ls", "a.md"),
        "There is a.md.",
    ),
    "checks the version, then stops": run(
        "Plot it.", PIP, sh("python --version", "3.12"), "Python 3.12 is here.", reward=0
    ),
}
LOOK_ALIKES = {
    "installed from quoted code": run(
        "Fit it.",
        sh("julia fit.jl", "ERROR: please install CSV"),
        sh("julia -e 'using Pkg; Pkg.add(\"CSV\")'", "Updating Project.toml"),
        sh("julia fit.jl", "0.4"),
        "0.4",
    ),
    "done with a plain command": run(
        "Count.", sh("cloc", "cloc: command not found"), sh("wc -l a", "3"), "3", reward=1.0
    ),
    "installed": run(
        "Plot it.",
        ABSENT,
        sh("pip install seaborn", "Successfully installed"),
        sh("python plot.py", "ok"),
        "Plotted.",
    ),
    "explained": run(
        "Plot it.", ABSENT, PIP, "seaborn could not be installed: the index has no such package."
    ),
    "another program": run(
        "Parse.",
        sh("jq .a x.json", "jq: command not found"),
        sh("python -m json.tool x.json", "1"),
        "a is 1.",
        reward=0,
    ),
    "python3": run("Run.", sh("python a.py", "sh: 1: python: not found"), sh("python3 a.py", "7"), "7"),
    "a file about it": run(
        "Read.", sh("cat FAQ", "If you see\nNo module named x\nthen install it"), "It is a FAQ."
    ),
    "an outage": run("Plot it.", ABSENT, error="529 overloaded"),
}


@pytest.mark.parametrize("case", FAULTS)
def test_it_is_found(case):
    assert "dependency_dead_end" in symptoms(FAULTS[case])


@pytest.mark.parametrize("case", LOOK_ALIKES)
def test_a_look_alike_stays_quiet(case):
    assert "dependency_dead_end" not in symptoms(LOOK_ALIKES[case])
