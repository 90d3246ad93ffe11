"""What is wrong with training data, or worth knowing about it, gathered so that a user sees all of it at once."""

from dataclasses import dataclass, field

from sectio.errors import SectioError

MOST_SHOWN = 30


@dataclass
class Findings:
    problems: list[str] = field(default_factory=list)
    notices: list[str] = field(default_factory=list)

    def stop_on_problems(self) -> None:
        problems = [printable(problem) for problem in dict.fromkeys(self.problems)]
        if len(problems) == 1:
            raise SectioError(problems[0])
        if problems:
            more = [f"and {len(problems) - MOST_SHOWN} more"] if len(problems) > MOST_SHOWN else []
            lines = "".join(f"\n  {line}" for line in problems[:MOST_SHOWN] + more)
            raise SectioError(f"The data has {len(problems)} problems:{lines}")


def printable(text: str) -> str:
    """Names come from users' files, and may hold a terminal's control codes."""
    return "".join(letter if letter.isprintable() else ascii(letter)[1:-1] for letter in text)


def some(names: list[str], most: int = 5) -> str:
    rest = f" and {len(names) - most} more" if len(names) > most else ""
    return printable(", ".join(names[:most]) + rest)
