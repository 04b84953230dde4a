"""`[sandbox]`: the isolation seam."""

from typing import Literal

from evolve.tomlfile import Section


class SandboxSettings(Section):
    backend: Literal["auto", "docker", "bubblewrap"] = "auto"
