"""`python -m eval_sandbox` is `aes`."""

from eval_sandbox.cli.main import main

main()
