"""Where do I act, abstain, or bound a loss? The report holds the questions that were asked."""

from collections.abc import Iterator
from functools import partial

from calibkit.audit import loss_bound
from calibkit.audit.study import Study
from calibkit.report.blocks import Block, Heading, Section, blocks_of
from calibkit.report.sections import abstaining, acting, bounding

ACT, ABSTAIN, BOUND = QUESTIONS = ("Where to act", "When not to answer", "Bound a loss")
_BLOCKS = {ACT: acting.blocks, ABSTAIN: abstaining.blocks, BOUND: bounding.blocks}


def questions(study: Study) -> list[str]:
    """Those that can be asked of this data."""
    task = study.task
    applies = {ACT: task.outcome_views, ABSTAIN: task.has_confidence, BOUND: task.conformal}
    return [name for name in QUESTIONS if applies[name]]


def asked(study: Study) -> list[str]:
    settings = study.settings
    given = {ACT: settings.action_threshold, ABSTAIN: settings.abstain, BOUND: loss_bound.is_controlled(study)}
    return [name for name in QUESTIONS if given[name]]


def question_section(study: Study, question: str) -> Section:
    return Section("risk", question, partial(_BLOCKS[question], study))


def section(study: Study) -> Section:
    def blocks() -> Iterator[Block]:
        for question in asked(study):
            if len(asked(study)) > 1:
                yield Heading(question)
            yield from blocks_of(question_section(study, question))

    return Section("risk", "Decisions", blocks)
