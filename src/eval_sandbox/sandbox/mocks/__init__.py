"""Stand-ins for commands, HTTP services and MCP servers, and the record of their calls.

A broker outside the sandbox holds the replies and the record. Programs inside reach it over
named pipes, which work without a network and where a host's own sandbox forbids sockets.
"""

from eval_sandbox.sandbox.mocks.control import Mocks

__all__ = ["Mocks"]
