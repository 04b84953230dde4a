import os

import pytest

from evolve.sandbox import remove_unused
from tests.sandbox.bench import Bench, available
from tests.sandbox.local_images import imported, python_files, shell_files


@pytest.fixture(scope="module", autouse=True)
def own_cache(tmp_path_factory):
    """Images are named after the cache, so emptying this one removes only what these tests made."""
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("EVOLVE_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield
        remove_unused(days=-1)


@pytest.fixture(scope="session")
def shell_image():
    """A few programs, and no Python."""
    available("docker")
    with imported(f"evolve-test-shell:{os.getpid()}", shell_files()) as name:
        yield name


@pytest.fixture(scope="session")
def python_image():
    """Laid out like the stock Python image, which cannot be pulled everywhere."""
    available("docker")
    with imported(f"evolve-test-python:{os.getpid()}", python_files()) as name:
        yield name


@pytest.fixture(params=["bubblewrap", "docker", pytest.param("portable", marks=pytest.mark.system)])
def bench(request, tmp_path):
    if request.param == "portable":
        image = request.getfixturevalue("python_image")
        return Bench(tmp_path, backend="docker", portable=True, python_image=image)
    available(request.param)
    return Bench(tmp_path, backend=request.param)


@pytest.fixture
def any_bench(tmp_path):
    """For what no back end has a part in."""
    return Bench(tmp_path, backend="auto")
