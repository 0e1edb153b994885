"""Refuses a run that cannot work, and warns of a doubtful one, before anything is spent."""

import os
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from eval_sandbox.checks.registry import needs, with_parts
from eval_sandbox.checks.scenarios import is_compared, should_trigger
from eval_sandbox.engine.context.plan import most_moves
from eval_sandbox.engine.context.spending import price_of
from eval_sandbox.model import images
from eval_sandbox.model.config import Config, Price
from eval_sandbox.model.errors import InputError, Problem
from eval_sandbox.model.hosts import HOSTS
from eval_sandbox.model.moves import PlayerInfo
from eval_sandbox.model.paths import covers
from eval_sandbox.model.run import Options, PreparedScenario
from eval_sandbox.model.sandboxes import BackendName
from eval_sandbox.model.scenario import Scenario
from eval_sandbox.model.text import in_words, listing, plural
from eval_sandbox.players.builtin import REFERENCE
from eval_sandbox.sandbox import backends
from eval_sandbox.sandbox.secrets import SHORTEST_UNNAMED, secret_variables
from eval_sandbox.sandbox.strays import can_list_processes
from eval_sandbox.stats.design import can_decide, trials_needed
from eval_sandbox.store.blobs import Blobs

_READ_ONLY_TOOLS = ("grep", "test", "[", "git", "ls", "cat", "true", "false")
"""Verifiers that run no test file, so that there is nothing to protect."""
_UNCONFINED = (
    "Trials run in a copy of the fixture, without a sandbox: nothing stops an agent from reading "
    "the answers and your files, or from writing outside the copy."
)
_STRAYS_UNSOUGHT = (
    "aes may not list processes here, so one that leaves its process group, such as a daemon, "
    "is not sought and may outlive its trial."
)


def agents_of(scenario: Scenario, options: Options) -> tuple[str, ...]:
    return options.agents or scenario.agents


def supporting_players(scenarios: Sequence[Scenario], options: Options) -> list[str]:
    """Name the Proposer, and the Judge and the User if some scenario has a move for them."""
    moves = sum(map(most_moves, scenarios), Counter())
    moves["judge"] += options.pairwise
    named = [(options.judge, moves["judge"]), (options.user, moves["user"] + moves["adversary"])]
    return [name for name, count in (*named, (options.proposer, 1)) if name and count]


def sandbox_level(wanted: str) -> tuple[BackendName, list[str]]:
    """Choose the back end, and return its name with the warnings that it calls for."""
    choice = backends.choose(wanted)
    warnings = [f"{_UNCONFINED} {choice.obstacle}"] if choice.obstacle else []
    return choice.name, warnings + ([] if can_list_processes() else [_STRAYS_UNSOUGHT])


def open_networks(
    scenarios: Sequence[Scenario],
    options: Options,
    players: Mapping[str, PlayerInfo],
    level: BackendName,
) -> Iterator[str]:
    """Warn of the scenarios whose `network` key will not be enforced."""
    closed = [scenario for scenario in scenarios if scenario.network is not True]
    if backends.BACKENDS[level].closes_network:
        why = "no sandbox holds player `host`"
        closed = [
            scenario
            for scenario in closed
            if not all(players[name].abilities.isolated for name in agents_of(scenario, options))
        ]
    else:
        why = f"--sandbox {level} cannot close it"
    if closed:
        names = listing([scenario.id for scenario in closed])
        yield f"The network stays open in {names}, despite `network`: {why}."


def refuse_unplayable(
    scenarios: Sequence[Scenario], options: Options, players: Mapping[str, PlayerInfo]
) -> None:
    faults: dict[str, Problem] = {}
    for scenario in scenarios:
        for message, mend in _faults(scenario, options, players):
            problem = Problem(f"`{scenario.id}` {message}", scenario.source, scenario.line, mend)
            faults.setdefault(message, problem)
    problems = list(faults.values())
    for name in supporting_players(scenarios, options):
        if players[name].abilities.builtin:
            mend = "Name a model, a program or `host`."
            problems.append(Problem(f"`{name}` can only play the Doer", mend=mend))
    if problems:
        raise InputError.of(problems)


def _faults(
    scenario: Scenario, options: Options, players: Mapping[str, PlayerInfo]
) -> Iterator[tuple[str, str]]:
    moves, agents = most_moves(scenario), agents_of(scenario, options)
    if not agents:
        yield "has no agent to run it", "Add --agent claude, or --agent host to play it yourself."
    if moves["judge"] and not options.judge:
        yield "has criteria, and no Judge is named", "Add --judge claude, or --judge host."
    if moves["user"] + moves["adversary"] and not options.user:
        yield "has improvised turns, and nobody to speak them", "Add --user claude, or --user host."
    if REFERENCE in agents and not scenario.solution:
        yield "has no `solution` for the reference player", "Add one, or name another --agent."
    shows_images = any(path.lower().endswith(images.SUFFIXES) for path in scenario.show)
    judge = players.get(options.judge or "")
    if moves["judge"] and shows_images and judge and not judge.abilities.images:
        message = f"shows images, which the Judge `{judge.name}` cannot see"
        yield message, "Name a host CLI, a chat API or `host` as --judge."
    for agent in agents:
        if any(m.kind == "mcp" for m in scenario.mocks) and not players[agent].abilities.mcp:
            able = in_words((host.name for host in HOSTS.values() if host.has_mcp), "or")
            yield f"has an MCP mock, which `{agent}` cannot use", f"Use {able}."


def refuse_unknown_cost(
    max_cost: float | None, players: Mapping[str, PlayerInfo], prices: Mapping[str, Price]
) -> None:
    for player in players.values() if max_cost is not None else ():
        able = player.abilities
        if not (able.builtin or able.cost or (able.usage and price_of(player, None, prices))):
            mend = "Give its model's price under `prices` in aes.yaml, or use --max-tokens."
            raise InputError(
                f"--max-cost cannot be kept: the cost of `{player.name}` is unknown",
                mend=mend if able.usage else "It reports no tokens either. Drop the cap.",
            )


def warnings(
    cases: Sequence[PreparedScenario],
    options: Options,
    players: Mapping[str, PlayerInfo],
    blobs: Blobs,
) -> Iterator[str]:
    cases = [case for case in cases if case.static is None]
    for player in players.values():
        yield from player.notes
        if not player.abilities.isolated and any(player.name in case.agents for case in cases):
            yield "Player `host` is the Doer, so it is not isolated: no sandbox holds it."
        yield from _unobservable(player, [c.scenario for c in cases if player.name in c.agents])
        if options.max_tokens and not (player.abilities.usage or player.abilities.builtin):
            yield f"`{player.name}` reports no tokens, so --max-tokens does not count its moves."
    if exposed := [case.scenario.id for case in cases if _nothing_protected(case, blobs)]:
        yield (
            f"Nothing that the verifier runs is protected in {listing(exposed)}: the Doer could "
            "rewrite the tests. List them under `protect`, or move them to `hidden`."
        )
    if bare := [case.scenario.id for case in cases if ".git" in case.left_out]:
        yield (
            f"The fixture of {listing(bare)} goes without its .git, whose history holds the "
            "scenario, its answers or the skill. If the task needs git, make a history in `setup`."
        )
    yield from too_small([case.scenario for case in cases if len(case.arms) > 1], options)
    if options.confirm and any(case.scenario.min_pass_rate == 1 for case in cases):
        yield (
            "Where `min_pass_rate` is 1, one failure fails the run whatever --confirm adds. "
            "Lower it in the scenario, or with --min-pass-rate."
        )


def _unobservable(player: PlayerInfo, scenarios: Sequence[Scenario]) -> Iterator[str]:
    able = player.abilities
    for what, shown, need in (
        ("tool calls", able.tools, {"tools", "skill-files"}),
        ("skill loads", able.skills, {"skills"}),
        ("tokens", able.usage, None),
    ):
        affected = [
            scenario.id
            for scenario in ([] if shown or able.builtin else scenarios)
            if (
                need & {*map(needs, with_parts(scenario.all_checks()))} if need else scenario.budget
            )
        ]
        if affected and need and "tools" in need and not able.isolated:
            yield (
                f"`{player.name}` shows no {what} but the commands that it runs through its `run` "
                f"program, so other checks on them will be unknown in {listing(affected)}."
            )
        elif affected:
            yield (
                f"`{player.name}` shows no {what}, so checks on them will be unknown, "
                f"and {listing(affected)} cannot pass."
            )


def _nothing_protected(case: PreparedScenario, blobs: Blobs) -> bool:
    scenario = case.scenario
    verifiers = [
        check
        for check in scenario.all_checks()
        if needs(check) == "verifier" and check.args["run"] not in _READ_ONLY_TOOLS
        if "stdin" not in check.args
    ]
    if not verifiers or scenario.protect is not None or case.hidden:
        return False
    if any(path in str(check.args) for check in verifiers for path in case.programs):
        return False
    tree = blobs.tree(case.fixture)
    return not any(p in tree for p in case.protected) and not any(
        covers(case.protected, path) for path in tree
    )


def too_small(in_several_arms: Sequence[Scenario], options: Options) -> Iterator[str]:
    counts = Counter(
        (s.skill_name, s.holdout, is_compared(s))
        for s in in_several_arms
        if not s.ungraded
        if is_compared(s) or (options.against and should_trigger(s) is not None)
    )
    for (skill, *_), count in counts.items():
        if not can_decide(count, options.trials, options.until_decided):
            yield (
                f"{plural(count, 'scenario')} × {plural(options.trials, 'trial')} is too small "
                f"ever to decide whether `{skill}` helps: the answer will be “cannot tell”. Use "
                f"--trials {trials_needed(count, options.until_decided)} or more."
            )


def refuse_without_network(players: Mapping[str, PlayerInfo]) -> None:
    """Refuse to start a model's player inside Codex's sandbox, where it would only time out."""
    needy = [name for name, player in players.items() if player.abilities.usage]
    # The variable stays set for a command that was let out, so a socket has to tell.
    if needy and "CODEX_SANDBOX_NETWORK_DISABLED" in os.environ:
        import socket

        try:
            with socket.socket() as probe:
                probe.bind(("127.0.0.1", 0))
        except OSError:
            message = f"`{needy[0]}` needs the network, and Codex's sandbox allows none"
            raise InputError(message, mend="Run aes outside the sandbox, or use `host`.") from None


def refuse_secret_names(names: Sequence[str]) -> None:
    """Refuse a player whose name holds a secret, since the ledger would keep it for ever."""
    for variable, value in secret_variables(SHORTEST_UNNAMED).items():
        if any(value in name for name in names):
            mend = f"Name the program under `players` in aes.yaml, with `env: [{variable}]`."
            raise InputError(f"a player's command line holds the value of {variable}", mend=mend)


def true_without_work(scenarios: Sequence[Scenario], config: Config) -> Iterator[str]:
    """Warn of checks that the bare fixture or an echoed prompt would pass, like `aes check`."""
    from eval_sandbox.lint.scenarios import vacuous_checks
    from eval_sandbox.lint.workspace import StartingFiles

    for scenario in scenarios:
        for found in () if scenario.holdout else vacuous_checks(scenario, StartingFiles(scenario)):
            if config.rules.get(found.rule) not in ("off", "note"):
                file = str(found.file).removeprefix(f"{Path.cwd()}/")
                yield f"{file}:{found.line}: {found.message}"
