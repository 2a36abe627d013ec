"""Tests that are known to end otherwise under perch, through no fault of perch's."""

from fnmatch import fnmatchcase

# A pattern of test names, and the cause.
EXCEPTIONS: dict[str, str] = {
}


def known_cause(test: str) -> str | None:
    causes = (cause for pattern, cause in EXCEPTIONS.items() if fnmatchcase(test, pattern))
    return next(causes, None)
