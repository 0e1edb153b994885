"""Agent Eval Sandbox: does this agent skill work?"""

__version__ = "0.1.0"
