"""`bgsub run` with many inputs."""

import argparse
from collections import Counter
from collections.abc import Sequence
from contextlib import closing

from bgsub.cli.console import DAMAGED, DONE, FAILED, Progress, plural, say, say_table
from bgsub.jobs.batch import COLUMNS, EVENTS, PAGE, TABLE, run_batch
from bgsub.jobs.inputs import Paths, label
from bgsub.jobs.options import Options
from bgsub.jobs.workers import LocalWorkers, cluster, default_jobs


def execute_batch(
    args: argparse.Namespace, inputs: Sequence[Paths], options: Options, write: Sequence[str]
) -> int:
    """Run every input, name each that goes wrong as it does, and end with the table."""
    jobs = min(args.jobs or default_jobs(), len(inputs))
    outcomes = {}
    with (
        closing(Progress(quiet=args.quiet, unit=" inputs")) as progress,
        cluster(args.scheduler, progress) if args.scheduler else LocalWorkers(jobs) as executor,
    ):
        progress.progress("batch", 0, len(inputs))
        for outcome in run_batch(
            inputs,
            args.output,
            options,
            write,
            overwrite=args.overwrite,
            executor=executor,
            at_once=args.jobs if args.scheduler else jobs,
        ):
            outcomes[outcome.source] = outcome
            for notice in outcome.result.summary["notices"] if outcome.result else ():
                progress.notice(f"{label(outcome.source)}: {notice}")
            if outcome.message:
                progress.warn(f"{label(outcome.source)}: {outcome.message}")
            progress.progress("batch", len(outcomes), len(inputs))

    tally = Counter(outcome.status for outcome in outcomes.values())
    if not args.quiet:
        say_table(COLUMNS[:-1], (outcomes[source].row()[:-1] for source in inputs))
        totals = ", ".join(f"{number} {status}" for status, number in tally.most_common())
        say(f"{plural(len(inputs), 'input')}: {totals}. Table in {args.output / TABLE}")
        if "events" in write:
            page = f". Open {args.output / PAGE}" if "review" in write else ""
            say(f"All events are in {args.output / EVENTS}{page}")
    return FAILED if tally["failed"] else DAMAGED if tally["damaged"] else DONE
