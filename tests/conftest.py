import os
from dataclasses import dataclass
from pathlib import Path

import pytest
from hypothesis import settings

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=50)
settings.load_profile("seeded")


@pytest.fixture(scope="session")
def real_data():
    """A folder of real corpus files, which their licences keep out of this repository."""
    if not (folder := os.environ.get("SIGNDATA_REAL_DATA")):
        pytest.skip("SIGNDATA_REAL_DATA is not set")
    return Path(folder)


@dataclass
class Outcome:
    status: int
    out: str
    err: str


@pytest.fixture
def cli(capsys):
    """Run `signdata ...` in this process."""
    import logging

    from signdata_cli.app import main

    def run(*arguments):
        capsys.readouterr()
        with pytest.raises(SystemExit) as ended:
            main([str(argument) for argument in arguments])
        return Outcome(ended.value.code, *capsys.readouterr())

    yield run
    logger = logging.getLogger("signdata")
    logger.handlers, logger.propagate = [], True


@pytest.fixture
def small_card():
    """Leave this process so many more bytes of the GPU."""
    import gc

    import torch

    def limit(spare):
        gc.collect()
        torch.cuda.empty_cache()
        allowed = torch.cuda.memory_reserved() + spare
        torch.cuda.set_per_process_memory_fraction(allowed / torch.cuda.mem_get_info()[1])

    yield limit
    torch.cuda.set_per_process_memory_fraction(1.0)
