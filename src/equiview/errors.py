"""What the library raises. Each message names the cause and, where there is one, the remedy."""


class EquiviewError(Exception):
    """Any failure that the user can act on."""


class InputError(EquiviewError, ValueError):
    """The input or an option is unusable. The command line exits with status 2."""


class ReconstructionError(EquiviewError):
    """The input was read, but it determines no sound scene. The command line exits with status 1."""
