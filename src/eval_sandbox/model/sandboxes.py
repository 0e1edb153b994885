"""The names of the sandbox back ends, as they are stored. `sandbox/backends` defines them."""

from typing import Literal

BackendName = Literal["bwrap", "seatbelt", "copy"]
SandboxOption = Literal["auto", BackendName]
"""A value of `--sandbox`."""
Level = Literal[BackendName, "none"]
"""The confinement that a trial had; `none` when the host AI played the Doer."""
