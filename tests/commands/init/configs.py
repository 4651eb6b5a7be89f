"""Writing a config with `init`, and running `split` on it."""

from hepclass.commands.init.request import InitRequest
from hepclass.commands.init.work import init
from hepclass.engine.executor import Executor
from tests.support import split


def initialised(folder, **request):
    summary = init(InitRequest(**request), folder / "a.yaml", Executor(1))
    return summary, split(folder / "a.yaml", output=folder / "out", unblind=True)
