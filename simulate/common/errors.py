"""What a user can put right. The command line prints these without a traceback, and exits 2."""


class InputError(Exception):
    """The base of them all."""


class SpecError(InputError, ValueError):
    """A spec is wrong, and no work was done.

    Attributes:
        problems: A sentence for each thing that is wrong, which starts with its key.
    """

    def __init__(self, *problems: str) -> None:
        super().__init__(*problems)
        self.problems = problems

    def __str__(self) -> str:
        return "\n".join(self.problems)


class RunFolderError(InputError):
    """A run folder cannot be used as asked. Nothing in it was changed."""


class ClusterError(InputError):
    """The cluster cannot be used."""
