import pytest

from equiview import cli


def status(*arguments):
    """Run the command line in this process."""
    with pytest.raises(SystemExit) as ending:
        cli.main([str(argument) for argument in arguments])
    return ending.value.code
