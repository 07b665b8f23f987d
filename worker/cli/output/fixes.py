"""A fix in words: the verdict before and after, what changes, and what is left."""

from collections import Counter
from collections.abc import Iterator

from rich.text import Text

from flow_assembler.model.fixes import Change, Fix, label_of
from worker.cli.output.terminal import count, line

_STYLES = {"Fine": "bold green", "Warnings": "bold yellow"}


def describe(subject: str, fix: Fix) -> Iterator[Text]:
    before, after = label_of(fix.before), label_of(fix.after)
    verdicts = [(label, _STYLES.get(label, "bold red")) for label in (before, after)]
    yield line((subject, "bold"), ": ", verdicts[0], *((" -> ", verdicts[1]) if fix.changes else (", unchanged",)))
    for change in fix.changes:
        yield from _lines(("  + ", "green"), change)
    for change in fix.to_review:
        yield from _lines(("  to review: ", "yellow"), change)
    for change in fix.left_to_do:
        yield from _lines(("  left to do: ", "red"), change)
    if fix.changes and fix.proof == "weaker":
        yield line(("  The proof is the weaker one: the result was assembled, but had no dry run.", "yellow"))


def _lines(mark: tuple[str, str], change: Change) -> Iterator[Text]:
    yield from (line(mark, f"{change.component}: {text}") for text in change.texts)
    if change.reason:
        yield line(("    ", ""), (change.reason, "dim"))


def summary(counts: Counter[str], *, is_written: bool) -> Text:
    facts = [f"{counts['changed']:,} {'changed' if is_written else 'would change'}"]
    facts += [f"{counts['cured']:,} of them can run again"] * bool(counts["cured"])
    facts += [f"{counts['failing']:,} still cannot run"] * bool(counts["failing"])
    advice = [" Nothing was written: --write makes the changes."] * bool(counts["changed"] and not is_written)
    advice += [" --reviewed also makes those to review."] * bool(counts["to review"])
    advice += [f" --all also updates {count(counts['outdated'], 'flow')} that can run."] * bool(counts["outdated"])
    return line((f"{count(counts['flows'], 'flow')}: {'; '.join(facts)}.", "bold"), ("".join(advice), "dim"))
