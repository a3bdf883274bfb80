"""What a user can put right. The command line prints these without a traceback, and exits 2."""


class InputError(Exception):
    pass


class SpecError(InputError, ValueError):
    """A spec is wrong. `problems` has a sentence for each thing that is."""

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(self.problems)


class RunFolderError(InputError):
    """A run folder cannot be used as asked. Nothing in it was changed."""


class ClusterError(InputError):
    """The cluster cannot be used."""
