from evolve.sandbox.results import Check


class Docker:
    name = "docker"

    def __init__(self, settings):
        pass

    def check(self):
        return Check(self.name, "not written yet", "Use bubblewrap.")
