"""The `cluster` section: Dask workers started through a batch system."""

from typing import Literal

from pydantic import JsonValue, PositiveFloat, PositiveInt, StrictStr

from hepclass.config.base import Settings


class ClusterSettings(Settings):
    """Workers that dask-jobqueue starts for the duration of a command."""

    type: Literal["htcondor", "slurm", "pbs", "sge", "lsf", "local"]
    """The batch system. `local` starts the same jobs on this machine."""
    jobs: PositiveInt = 4
    """How many jobs to submit."""
    cores: PositiveInt = 1
    """Cores for each job, unless the site's Dask settings differ."""
    memory: StrictStr = "4GB"  # Dask would read a plain number as bytes.
    """Memory for each job, unless the site's Dask settings differ."""
    wait: PositiveFloat = 3600
    """Seconds to wait while there is no worker."""
    options: dict[str, JsonValue] = {}
    """Further arguments of the dask-jobqueue cluster, such as `queue`, `walltime` or `disk`."""
