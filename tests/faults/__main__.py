"""Runs the sweeps and the soak of docs/faults.md in full. It takes hours."""

import argparse
import itertools
import sys
import time
from collections.abc import Callable

from faults import provider, soak
from faults.injector import Kind
from faults.scene import Scene
from faults.sweeps import SCENES, staged, sweep

Options = argparse.Namespace


def _sweep(scene: Scene, kind: Kind, target: str | None, most: int | None) -> None:
    tally = sweep(scene, kind, target, most)
    what = "kill" if kind is Kind.PAUSE else kind.name.lower()
    print(f"  {what:<11}{target or 'any':<21}{tally.steps:6} steps, {tally.struck:6} struck", flush=True)


def allocations(scene: Scene, options: Options) -> None:
    for role in scene.roles:
        _sweep(scene, Kind.ALLOCATION, role, options.most)


def openssl(scene: Scene, options: Options) -> None:
    for role in sorted({"broker", "gateway"} & set(scene.roles)):
        _sweep(scene, Kind.OPENSSL, role, options.most or options.openssl)


def writes(scene: Scene, options: Options) -> None:
    for role in scene.roles:
        _sweep(scene, Kind.WRITE, role, options.most)
    _sweep(scene, Kind.DISK, None, options.most)


def kills(scene: Scene, options: Options) -> None:
    for victim in scene.victims:
        _sweep(scene, Kind.PAUSE, victim, options.most)


def network(scene: Scene, options: Options) -> None:
    for kind in (Kind.RESET, Kind.GARBLE):
        _sweep(scene, kind, None, options.most)


def answers(scene: Scene, options: Options) -> None:
    cases = list(itertools.product(scene.routes, provider.MISDEEDS, (False, True)))[: options.most]
    for route, misdeed, lasting in cases:
        try:
            scene.play(provider.misbehaving(scene, route, misdeed, lasting))
        except Exception as error:
            raise AssertionError(f"{misdeed} at {route}, lasting {lasting}: {error}") from error
    print(f"  {len(cases)} wrong answers")


def long_soak(scene: Scene, options: Options) -> None:
    first, last = soak.soak(scene, options.mints, min(200, options.mints // soak.WINDOWS_LEAST))
    print(f"  {options.mints} mints; resident: {first.resident_kib} KiB, then {last.resident_kib}")
    for role, (size, fds) in first.least.items():
        print(f"  {role}: {size} bytes and {fds} descriptors, then %d and %d" % last.least[role])
    assert not soak.growth(first, last), "it leaks"


PARTS: dict[str, Callable[[Scene, Options], None]] = {
    "writes": writes,
    "kills": kills,
    "network": network,
    "answers": answers,
    "allocations": allocations,
    "openssl": openssl,
    "soak": long_soak,
}


def at_least(least: int) -> Callable[[str], int]:
    def number(text: str) -> int:
        if int(text) < least:
            raise argparse.ArgumentTypeError(f"give {least} or more")
        return int(text)

    return number


def main() -> int:
    parser = argparse.ArgumentParser(prog="./dev faults", description=__doc__)
    parser.add_argument("--part", action="append", choices=PARTS, help="repeatable; default: all")
    parser.add_argument("--scene", action="append", choices=SCENES, help="repeatable; default: all")
    parser.add_argument("--most", type=at_least(1), help="plays for each sweep; default: one for each step")
    parser.add_argument("--openssl", type=at_least(1), default=200, help="the same for OpenSSL's allocations")
    parser.add_argument("--mints", type=at_least(soak.WINDOWS_LEAST), default=10_000, help="of the soak")
    options = parser.parse_args()
    failed = 0
    for part, name in itertools.product(options.part or PARTS, options.scene or SCENES):
        if name == "standing" and part in ("openssl", "soak"):
            print(f"{part}, {name}: not run, since its broker is a run's; see the scene helper")
            continue
        print(f"{part}, {name}", flush=True)
        start = time.monotonic()
        try:
            with staged(name) as scene:
                PARTS[part](scene, options)
            print(f"  held; tokens: {dict(scene.fates)}; {time.monotonic() - start:.0f} s", flush=True)
        except (AssertionError, TimeoutError) as error:
            print(f"  FAILED: {error}", flush=True)
            failed += 1
    return 1 if failed else 0


sys.exit(main())
