"""Results, their targets, and the Markdown tables."""

import statistics
from collections.abc import Sequence
from dataclasses import dataclass

from timing import Sample


@dataclass(frozen=True)
class Target:
    ratio: float
    commands: int | None = None
    mebibytes: int | None = None

    def __str__(self) -> str:
        parts = [f"≤ {self.ratio}×"]
        if self.commands is not None:
            parts.append(f"{self.commands} command{'s' * (self.commands != 1)}")
        if self.mebibytes:
            parts.append(f"≤ {self.mebibytes} MiB")
        return ", ".join(parts)

    def is_met(self, ours: Sample, peer: Sample) -> bool:
        return (
            ours.median <= self.ratio * peer.median
            and (self.commands is None or (ours.commands or 0) <= self.commands)
            and (not self.mebibytes or (ours.kibibytes or 0) <= self.mebibytes * 1024)
        )


@dataclass(frozen=True)
class Pair:
    work: str
    ours: Sample
    peer: Sample
    target: Target | None = None

    def cells(self) -> list[str]:
        ours, peer, target = self.ours, self.peer, self.target
        return [
            self.work,
            timing(ours.seconds),
            peer.label,
            timing(peer.seconds),
            f"{ours.median / peer.median:.2f}×",
            f"{ours.commands} / {peer.commands}",
            f"{memory(ours)} / {memory(peer)}" if ours.kibibytes else "",
            str(target or ""),
            "" if not target else "yes" if target.is_met(ours, peer) else "**no**",
        ]


@dataclass(frozen=True)
class Single:
    """Work with no peer. Each of its runs does so many `operations`."""

    sample: Sample
    operations: int = 1

    def cells(self) -> list[str]:
        sample, count = self.sample, self.operations
        rate = count / sample.median
        return [
            sample.label,
            timing([seconds / count for seconds in sample.seconds]),
            f"{rate:,.0f}" if rate >= 1 else "",
            "" if sample.commands is None else f"{round(sample.commands / count, 1):g}",
            memory(sample),
        ]


@dataclass(frozen=True)
class Footprint:
    """A running agent's memory, in KiB. The limit is on all that is resident."""

    when: str
    resident: int
    private: int
    limit: int

    def cells(self) -> list[str]:
        return [
            self.when,
            f"{self.resident:,}",
            f"{self.private:,}",
            f"≤ {self.limit:,}",
            "yes" if self.resident <= self.limit else "**no**",
        ]


Result = Pair | Single | Footprint


def timing(seconds: Sequence[float]) -> str:
    """The median, then the first and third quartiles."""
    median = statistics.median(seconds)
    scale, unit = (1, "s") if median >= 10 else (1000, "ms")
    places = 2 if median * scale < 10 else 1 if median * scale < 100 else 0
    text = f"{median * scale:.{places}f} {unit}"
    if len(seconds) == 1:
        return text
    low, _, high = statistics.quantiles(seconds, method="inclusive")
    return f"{text} ({low * scale:.{places}f}–{high * scale:.{places}f})"


def memory(sample: Sample) -> str:
    return "" if sample.kibibytes is None else f"{sample.kibibytes / 1024:.1f}"


def table(heading: str, results: Sequence[Result]) -> str:
    if not results:
        return ""
    names = heading.split(",")
    first, *rest = (
        f"| {' | '.join(cells)} |\n" for cells in [names, *(r.cells() for r in results)]
    )
    return "\n" + first + "|---" * len(names) + "|\n" + "".join(rest)


def tables(results: Sequence[Result]) -> str:
    headings = {
        Pair: "Work,Ours,Against,Theirs,Ratio,TPM commands,Peak MiB,Target,Met",
        Single: "Work,Each,Per second,TPM commands,Peak MiB",
        Footprint: "The agent,Resident KiB,Private KiB,Target,Met",
    }
    return "".join(
        table(heading, [result for result in results if type(result) is kind])
        for kind, heading in headings.items()
    )
