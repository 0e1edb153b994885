"""The lock files that package managers write, each with the manifests that it lies beside."""

import posixpath

_NODE = ("package.json",)
_PYTHON = ("pyproject.toml",)
_MANIFESTS = {
    **dict.fromkeys(("package-lock.json", "npm-shrinkwrap.json", "yarn.lock"), _NODE),
    **dict.fromkeys(("pnpm-lock.yaml", "bun.lock", "bun.lockb"), _NODE),
    **dict.fromkeys(("uv.lock", "poetry.lock", "pdm.lock", "pylock.toml"), _PYTHON),
    "deno.lock": ("deno.json", "deno.jsonc", *_NODE),
    "pixi.lock": ("pixi.toml", *_PYTHON),
    "Pipfile.lock": ("Pipfile",),
    "Cargo.lock": ("Cargo.toml",),
    "go.sum": ("go.mod",),
    "go.work.sum": ("go.work",),
    "Gemfile.lock": ("Gemfile",),
    "composer.lock": ("composer.json",),
    "mix.lock": ("mix.exs",),
    "pubspec.lock": ("pubspec.yaml",),
    "Package.resolved": ("Package.swift",),
    "Podfile.lock": ("Podfile",),
    "gradle.lockfile": ("build.gradle", "build.gradle.kts"),
    "flake.lock": ("flake.nix",),
    "Chart.lock": ("Chart.yaml",),
    ".terraform.lock.hcl": ("main.tf", "versions.tf", "providers.tf"),
}


def manifests_of(path: str) -> tuple[str, ...]:
    """Return the names that a lock file's manifest may have, and none for any other file."""
    return _MANIFESTS.get(posixpath.basename(path), ())
